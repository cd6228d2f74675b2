# Pods that were written for other systems. Each gets a grant in a namespace labelled stowage.dev/managed=true, as a
# sandbox's default namespace is.
apiVersion: v1
kind: Pod
metadata:
  name: device-plugin
spec:
  containers:
  - name: app
    image: train
    resources:
      limits:
        nvidia.com/gpu: 1 # a whole card
---
apiVersion: v1
kind: Pod
metadata:
  name: hami
  annotations:
    nvidia.com/use-gputype: T4
spec:
  containers:
  - name: app
    image: transcribe
    resources:
      limits:
        nvidia.com/gpu: 1
        nvidia.com/gpucores: 25
        nvidia.com/gpumem: 3000 # MiB
---
apiVersion: v1
kind: Pod
metadata:
  name: gpu-manager
spec:
  containers:
  - name: app
    image: rerank
    resources:
      limits:
        tencent.com/vcuda-core: 30
        tencent.com/vcuda-memory: 16 # blocks of 256Mi, so 4Gi
