apiVersion: stowage.dev/v1alpha1
kind: NodeInventory
metadata: {name: edge-1}
status:
  observedGeneration: 1
  gpus:
  - {uuid: GPU-91c0, index: 0, model: T4, memoryMiB: 16384, numaNode: 0, healthy: true}
  - {uuid: GPU-3f2a, index: 1, model: T4, memoryMiB: 16384, numaNode: 0, healthy: false}
  - {uuid: GPU-77be, index: 2, model: A100-SXM4-40GB, memoryMiB: 40960, numaNode: 1, healthy: true, mig: true}
  cpuTopology:
  - {numaNode: 0, cores: ["0,4", "1,5"]}
  - {numaNode: 1, cores: ["2,6", "3,7"]}
  cpuProfile: edge
  cpuPools:
  - {name: default, type: Default, cpus: "0,4"}
  - {name: misc, type: Shared, cpus: "1,5"}
  - {name: radio, type: Exclusive, cpus: "2-3,6-7", aliases: [exclusive_caas]}
  overruns:
  - namespace: speech
    pod: asr-x7k2p
    podUID: 0d6a1c3e-8f47-4b19-a2c5-5e9b7d40f311
    container: app
    uuid: GPU-91c0
    resource: memory
    granted: 4915
    used: 6200
    since: "2026-03-02T09:30:00Z"
  conditions:
  - {type: Ready, status: "True", reason: Discovered, message: "", observedGeneration: 1, lastTransitionTime: "2026-03-02T09:00:00Z"}
