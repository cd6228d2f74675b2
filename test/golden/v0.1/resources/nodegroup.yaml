apiVersion: stowage.dev/v1alpha1
kind: NodeGroup
metadata: {name: t4}
spec:
  minSize: 0
  maxSize: 8
  hourlyPrice: "1.20"
  template:
    gpus: {count: 1, model: T4, memory: 16Gi}
    labels: {role: edge}
    taints: [{key: dedicated, value: edge, effect: NoSchedule}]
status:
  observedGeneration: 2
  cloud: {id: 4f6e2b1a-0c7d-4e83-b5a9-62d8c1f07e35, name: t4, machineType: g1.large}
  size: 5
  minSize: 0
  maxSize: 8
  hourlyPrice: "1.20"
  coming: 1
  headroom: 3
  template:
    labels: {role: edge, stowage.dev/manage-gpus: "true", stowage.dev/node-group: t4}
    taints: [{key: dedicated, value: edge, effect: NoSchedule}]
    capacity: {cpu: "4", memory: 32Gi, pods: "110"}
    allocatable: {cpu: 1900m, memory: 31Gi, pods: "109"}
    gpus: [{uuid: new-0, index: 0, model: T4, memoryMiB: 16384, numaNode: 0, healthy: true}]
    cpuTopology: [{numaNode: 0, cores: ["0,2", "1,3"]}]
    cpuPools:
    - {name: default, type: Default, cpus: "0,2"}
    - {name: radio, type: Exclusive, cpus: "1", aliases: [exclusive_caas]}
  seen:
    labels: {stowage.dev/manage-gpus: "true"}
    capacity: {cpu: "4", memory: 32Gi, pods: "110"}
    allocatable: {cpu: "2", memory: 31Gi, pods: "110"}
    gpus: [{uuid: new-0, index: 0, model: T4, memoryMiB: 16384, numaNode: 0, healthy: true}]
    cpuTopology: [{numaNode: 0, cores: ["0,2", "1,3"]}]
  resize:
    from: 5
    to: 4
    remove: [a81d3c52-6b0f-47e9-8c14-f2e5709b6d28]
    since: "2026-03-02T10:20:00Z"
    lastError: "cannot resize node group t4: Magnum answered 503"
  orders:
  - {servers: 1, since: "2026-03-02T09:40:00Z", failed: true}
  - {servers: 1, since: "2026-03-02T10:10:00Z"}
  surplus: {until: "2026-03-02T09:00:00Z", servers: 3}
  removals:
  - {node: t4-2, instance: a81d3c52-6b0f-47e9-8c14-f2e5709b6d28, phase: Requested, since: "2026-03-02T10:20:00Z"}
  backoff: {failures: 1, since: "2026-03-02T09:55:00Z", until: "2026-03-02T10:00:00Z", message: 1 server did not become ready for pods in 15m0s}
  decisions:
  - {time: "2026-03-02T10:10:00Z", action: ScaleUp, message: Growing from 4 to 5 for speech/asr-x7k2p}
  conditions:
  - {type: CanGrow, status: "True", reason: WithinLimits, message: Waiting pods would be given a node., observedGeneration: 2, lastTransitionTime: "2026-03-02T10:00:00Z"}
