# Stowage for another cluster, whose kubeconfig is in the Secret tenant-a. See docs/install.md.
apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata:
  name: tenant-a
  namespace: tenants
spec:
  version: v0.1.0
  kubeconfigSecret: {name: tenant-a, key: kubeconfig}
  agent:
    priorityClassName: system-node-critical # it may evict a pod to have its room
    resources:
      requests: {cpu: 200m, memory: 96Mi}
  controller:
    args: [--evict-overruns=memory]
