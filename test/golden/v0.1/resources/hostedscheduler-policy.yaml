apiVersion: stowage.dev/v1alpha1
kind: HostedScheduler
metadata: {name: tenant-c, namespace: fleet}
spec:
  kubeconfigSecret: {name: tenant-c}
  policy: {name: tenant-c, key: policy.cfg}
  schedulerName: legacy-scheduler
