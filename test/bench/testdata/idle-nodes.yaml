nodeGroups:
- name: t4
  count: 2
  gpus: {count: 2, model: T4, memory: 16Gi}
- name: l40s
  count: 0
  max: 2
  gpus: {count: 1, model: L40S, memory: 45Gi}
