# Node groups that the autoscaler can grow and shrink:
#   stowage up --nodes examples/autoscaling-nodes.yaml --scale-down-after 30s
nodeGroups:
- name: cpu
  count: 1
  min: 1
  max: 4
  hourlyPrice: 0.30
  bootTime: 2s
  memory: 64Gi
  cpu: {sockets: 1, coresPerSocket: 8, threadsPerCore: 2}
- name: t4
  count: 0
  min: 0
  max: 8
  hourlyPrice: 1.20
  bootTime: 2s
  memory: 256Gi
  cpu: {sockets: 2, coresPerSocket: 8, threadsPerCore: 2}
  gpus: {count: 2, model: T4, memory: 16Gi}
- name: a100
  count: 0
  min: 0
  max: 2
  hourlyPrice: 12.00
  bootTime: 5s
  memory: 512Gi
  cpu: {sockets: 2, coresPerSocket: 16, threadsPerCore: 2}
  gpus: {count: 4, model: A100-SXM4-40GB, memory: 40Gi}
