apiVersion: stowage.dev/v1alpha1
kind: GPUQuota
metadata: {name: team, namespace: speech}
spec:
  limits:
  - {model: T4, cards: 2500m}
  - {model: "*", cards: "1"}
  gpuPools: [east]
status:
  observedGeneration: 2
  used:
  - {model: T4, cards: 1500m}
  summary: "T4: 1.5/2.5"
  conditions:
  - {type: WithinLimits, status: "True", reason: WithinLimits, message: The namespace holds no more than the quota allows., observedGeneration: 2, lastTransitionTime: "2026-03-02T09:00:00Z"}
