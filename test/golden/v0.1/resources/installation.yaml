apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata: {name: tenant-a, namespace: fleet}
spec:
  kubeconfigSecret: {name: tenant-a, key: kubeconfig}
  version: v0.1.1
  registry: registry.example:5000/stowage
  imagePullSecrets: [{name: pull}]
  scheduler:
    hosted: true
    replicas: 3
    args: [-v=3]
    resources:
      requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 1Gi}
      limits: {memory: 2Gi}
    nodeSelector: {role: system}
    tolerations: [{key: system, operator: Equal, value: "true", effect: NoExecute, tolerationSeconds: 60}]
    priorityClassName: system-cluster-critical
  controller: {replicas: 2, args: [--evict-overruns=memory]}
  agent: {nodeSelector: {role: edge}}
  extender: {tlsSecret: extender-tls, args: [-v=2]}
  autoscaler:
    clusterName: prod
    cloudConfigSecret: {name: cloud, key: clouds.yaml}
    replicas: 2
    args: ["--nodes=0:8:t4"]
  gateway: {clusterID: BCS-K8S-10001, tlsSecret: gateway-tls, replicas: 2}
  upgrade: {soak: 30s, progressDeadline: 10m0s}
  removal: {force: true, deleteData: true}
  suspend: true
status:
  observedGeneration: 4
  phase: RollingBack
  clusterUID: 6a9d4e21-b7c0-4385-91f6-0e2c8b5a7d13
  lostSince: "2026-03-02T10:30:00Z"
  lastHealthy:
    version: v0.1.0
    registry: registry.example:5000/stowage
    scheduler: {replicas: 3}
  lastHealthyPods:
    stowage-scheduler:
      metadata:
        labels: {app.kubernetes.io/name: stowage-scheduler}
      spec:
        containers: [{name: scheduler, image: "registry.example:5000/stowage/stowage-control:v0.1.0", args: [scheduler]}]
  attempt:
    id: 3c9e51a7f0b2d846
    startTime: "2026-03-02T10:20:00Z"
    canary: edge-1
    excused: [edge-4]
    progress: 2
    progressTime: "2026-03-02T10:21:00Z"
  rolledBack: {id: 8b04d6e2a913c75f, version: v0.1.1, cause: the agent on edge-1 keeps exiting with code 1}
  components:
  - {name: agent, desired: 3, ready: 2, updated: 1}
  dependents:
    pods: {count: 1, names: [speech/asr-x7k2p]}
    rollouts: {count: 1, names: [speech/asr]}
    nodes: {count: 2, names: [edge-1, edge-2]}
  removalBegun: true
  conditions:
  - {type: Ready, status: "False", reason: RollingBack, message: Going back to v0.1.0, observedGeneration: 4, lastTransitionTime: "2026-03-02T10:10:00Z"}
