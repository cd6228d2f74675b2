# gpu-quota-admission's quotas, for `stowage import`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuquota
  namespace: kube-system
data:
  gpu_quota: |
    {
      "lab": {"pool": ["east"], "quota": {"T4": 3, "V100": 1}},
      "speech": {"pool": [], "quota": {"T4": 8}}
    }
