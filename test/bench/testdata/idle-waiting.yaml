# What waits for ever: for a quota, for a card that no group has, and for room.
apiVersion: v1
kind: Pod
metadata:
  name: over-quota
  namespace: default
  annotations: {stowage.dev/gpu-models: L40S}
spec:
  containers: [{name: app, image: app, resources: {limits: {stowage.dev/gpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: no-such-card
  namespace: default
  annotations: {stowage.dev/gpu-models: H100}
spec:
  containers: [{name: app, image: app, resources: {limits: {stowage.dev/gpu: 1}}}]
---
apiVersion: stowage.dev/v1alpha1
kind: Rollout
metadata: {name: blocked, namespace: default}
spec:
  replicas: 1
  selector:
    matchLabels: {app: blocked}
  strategy: {progressDeadline: 1h}
  template:
    metadata:
      labels: {app: blocked}
    spec:
      nodeSelector: {stowage.dev/node-group: t4} # the trace has T4s of its own
      containers: [{name: app, image: app, resources: {limits: {stowage.dev/gpu-percent: 80}}}]
