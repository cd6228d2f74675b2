nodeGroups:
- name: t4
  count: 2
  hourlyPrice: 1.20
  memory: 256Gi
  cpu: {sockets: 2, coresPerSocket: 8, threadsPerCore: 2}
  gpus: {count: 2, model: T4, memory: 16Gi}
- name: a100
  count: 1
  hourlyPrice: 12.00
  memory: 512Gi
  cpu: {sockets: 2, coresPerSocket: 16, threadsPerCore: 2}
  gpus: {count: 4, model: A100-SXM4-40GB, memory: 40Gi}
- name: cpu
  count: 1
  hourlyPrice: 0.30
  memory: 64Gi
  cpu: {sockets: 1, coresPerSocket: 8, threadsPerCore: 2}
