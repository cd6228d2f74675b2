# A namespace that may hold one T4, and three pods of 40% each: two run, and `stowage why` names the quota for the third.
apiVersion: stowage.dev/v1alpha1
kind: GPUQuota
metadata:
  name: team
spec:
  limits:
  - {model: T4, cards: 1} # other models are forbidden, since there is no "*"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
spec:
  replicas: 3
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook}
    spec:
      containers:
      - name: app
        image: notebook
        resources:
          limits:
            stowage.dev/gpu-percent: 40
