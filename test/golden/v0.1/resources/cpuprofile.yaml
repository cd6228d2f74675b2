apiVersion: stowage.dev/v1alpha1
kind: CPUProfile
metadata: {name: edge}
spec:
  nodeSelector:
    matchLabels: {role: edge}
    matchExpressions: [{key: retired, operator: DoesNotExist}]
  pools:
  - {name: default, type: Default}
  - {name: misc, type: Shared, cpus: "1,5"}
  - {name: radio, type: Exclusive, cores: 2, smt: AllThreads, aliases: [exclusive_caas]}
status:
  observedGeneration: 3
  nodes: 4
  appliedNodes: 3
  conditions:
  - {type: PoolsApplied, status: "False", reason: MissingCPUs, message: Node edge-4 has too few cores., observedGeneration: 3, lastTransitionTime: "2026-03-02T09:00:00Z"}
  - {type: AllocatableMatches, status: "True", reason: Matches, message: "", observedGeneration: 3, lastTransitionTime: "2026-03-02T09:00:00Z"}
