# Keeps a node of the group t4 ready while no pod needs one, and labels the group's new nodes. Apply this to a sandbox
# with autoscaling-nodes.yaml, and watch `kubectl get nodegroups`.
apiVersion: stowage.dev/v1alpha1
kind: NodeGroup
metadata:
  name: t4
spec:
  minSize: 1
  maxSize: 4
  hourlyPrice: "0.90"
  template:
    gpus: {count: 2, model: T4, memory: 16Gi}
    labels:
      stowage.dev/manage-gpus: "true" # or its cards would be left to a device plugin
      stowage.dev/gpu-pool: east
