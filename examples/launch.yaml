# Workloads that fit now, that need new nodes, and that no group can serve:
#
#   stowage plan -f examples/launch.yaml --nodes examples/autoscaling-nodes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: web
        resources:
          requests: {cpu: 1, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: transcribe
spec:
  replicas: 16
  selector:
    matchLabels: {app: transcribe}
  template:
    metadata:
      labels: {app: transcribe}
      annotations:
        stowage.dev/gpu-models: T4
    spec:
      containers:
      - name: app
        image: transcribe
        resources:
          requests: {cpu: 2, memory: 4Gi}
          limits:
            stowage.dev/gpu-percent: 30
---
apiVersion: stowage.dev/v1alpha1
kind: Rollout
metadata:
  name: chat
spec:
  replicas: 2
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      containers:
      - name: app
        image: chat
        resources:
          requests: {cpu: 4, memory: 32Gi}
          limits:
            stowage.dev/gpu-memory: 30Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: app
        image: train
        resources:
          limits:
            stowage.dev/gpu: 8
