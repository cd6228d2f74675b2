# One of everything, all of which can run. The Rollout fills the cards of idle-nodes.yaml.
apiVersion: stowage.dev/v1alpha1
kind: CPUProfile
metadata: {name: t4}
spec:
  nodeSelector:
    matchLabels: {stowage.dev/node-group: t4}
  pools:
  - {name: default, type: Default}
  - {name: radio, type: Exclusive, cores: 4}
---
apiVersion: stowage.dev/v1alpha1
kind: GPUQuota
metadata: {name: team, namespace: default}
spec:
  limits: [{model: T4, cards: "8"}, {model: L40S, cards: "0.5"}, {model: "*", cards: "8"}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostedScheduler
metadata: {name: hosted, namespace: default}
spec: {kubeconfigSecret: {name: tenant}, profile: NoScoring, schedulerName: hosted}
---
apiVersion: stowage.dev/v1alpha1
kind: Rollout
metadata: {name: running, namespace: default}
spec:
  replicas: 4
  selector:
    matchLabels: {app: running}
  template:
    metadata:
      labels: {app: running}
      annotations: {stowage.dev/gpu-models: T4}
    spec:
      containers:
      - name: app
        image: app
        resources:
          limits: {stowage.dev/gpu-percent: 80, cores.stowage.dev/radio: 1}
