# The limits are the cloud's. The soak keeps the NodeGroups well below them until the faults stop.
nodeGroups:
- {name: t4, count: 2, min: 1, max: 20, hourlyPrice: 1, bootTime: 1s, memory: 64Gi,
   cpu: {sockets: 2, coresPerSocket: 6, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}}
- {name: a100, count: 1, min: 0, max: 20, hourlyPrice: 3, bootTime: 2s, memory: 64Gi,
   cpu: {sockets: 2, coresPerSocket: 6, threadsPerCore: 2}, gpus: {count: 2, model: A100-SXM4-40GB, memory: 40Gi}}
- {name: cpu, count: 1, min: 0, max: 20, hourlyPrice: 0.3, bootTime: 1s, memory: 64Gi,
   cpu: {sockets: 2, coresPerSocket: 6, threadsPerCore: 2}}
