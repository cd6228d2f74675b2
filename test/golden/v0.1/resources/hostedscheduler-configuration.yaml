apiVersion: stowage.dev/v1alpha1
kind: HostedScheduler
metadata: {name: tenant-b, namespace: fleet}
spec:
  kubeconfigSecret: {name: tenant-b}
  configuration: {name: tenant-b, key: config.yaml}
