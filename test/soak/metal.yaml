# These are in no cloud, and register again after they have been deleted.
nodeGroups:
- {name: metal, count: 5, memory: 64Gi,
   cpu: {sockets: 2, coresPerSocket: 6, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}}
