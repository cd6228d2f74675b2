apiVersion: stowage.dev/v1alpha1
kind: HostedScheduler
metadata: {name: tenant-a, namespace: fleet}
spec:
  kubeconfigSecret: {name: tenant-a, key: kubeconfig}
  profile: Stowage
  serveDefaultScheduler: true
  featureGates: {OpportunisticBatching: false}
  leaderElection: {leaseName: stowage-scheduler, leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 4s}
  tls:
    profile: Custom
    minVersion: VersionTLS12
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    certificateSecret: tenant-a-tls
  profiling: true
  verbosity: 3
  image: registry.example/stowage-control:v0.1.0
  imagePullSecrets: [{name: pull}]
  replicas: 3
  spread: Required
  strategy: {maxSurge: 50%, maxUnavailable: 1}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {role: system}
  tolerations: [{key: system, operator: Exists, effect: NoSchedule}]
  priorityClassName: control-planes
status:
  observedGeneration: 2
  profile: Stowage
  schedulerNames: [stowage-scheduler, default-scheduler]
  lease: kube-system/stowage-scheduler
  notes: [clientConnection.kubeconfig was replaced]
  tenant: {version: "1.34", user: "system:serviceaccount:stowage-system:stowage-scheduler", kubeconfigHash: 5d27e90c4b1af368}
  replicas: 3
  readyReplicas: 3
  updatedReplicas: 2
  selector: stowage.dev/hosted-scheduler=tenant-a
  conditions:
  - {type: Accepted, status: "True", reason: Accepted, message: "", observedGeneration: 2, lastTransitionTime: "2026-03-02T09:00:00Z"}
