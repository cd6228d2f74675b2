# Three ways to ask for GPU. Apply this to a sandbox, or give it to `stowage simulate --pods`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: transcribe
spec:
  replicas: 3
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
            stowage.dev/gpu-percent: 30 # and 30% of the card's memory
---
apiVersion: v1
kind: Pod
metadata:
  name: rerank
spec:
  containers:
  - name: app
    image: rerank
    resources:
      requests: {cpu: 1, memory: 4Gi}
      limits:
        stowage.dev/gpu-memory: 6Gi # and the same share of the card's compute
---
apiVersion: batch/v1
kind: Job
metadata:
  name: distil
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: app
        image: distil
        resources:
          requests: {cpu: 8, memory: 32Gi}
          limits:
            stowage.dev/gpu: 2 # whole cards
