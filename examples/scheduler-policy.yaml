# A kube-scheduler Policy that packs nodes, for `stowage import`. The result is a ConfigMap for a HostedScheduler.
apiVersion: v1
kind: Policy
priorities:
- {name: MostRequestedPriority, weight: 5}
- {name: NodeAffinityPriority, weight: 2}
