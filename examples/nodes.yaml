# Nodes for `stowage up --nodes` and `stowage simulate --nodes`.
nodeGroups:
- name: t4
  count: 2
  memory: 256Gi
  cpu: {sockets: 2, coresPerSocket: 8, threadsPerCore: 2}
  gpus: {count: 2, model: T4, memory: 16Gi}
- name: l40s
  count: 1
  memory: 256Gi
  labels: {role: training}
  cpu: {sockets: 2, coresPerSocket: 16, threadsPerCore: 2}
  gpus: {count: 2, model: L40S, memory: 45Gi}
