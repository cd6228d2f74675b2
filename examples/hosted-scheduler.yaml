# Stowage for a tenant cluster, with its scheduler running here. Apply this where the operator runs:
#
#   kubectl create secret generic tenant-a --from-file=kubeconfig=tenant-a.kubeconfig
#   kubectl apply -f examples/hosted-scheduler.yaml && kubectl get hostedschedulers --watch
apiVersion: stowage.dev/v1alpha1
kind: Installation
metadata:
  name: tenant-a
spec:
  version: v0.1.0 # the tag of your images
  kubeconfigSecret: {name: tenant-a}
  scheduler: {hosted: true}
---
apiVersion: stowage.dev/v1alpha1
kind: HostedScheduler
metadata:
  name: tenant-a-scheduler
spec:
  kubeconfigSecret: {name: tenant-a}
  profile: Stowage
  replicas: 2
  tls: {profile: Modern}
  # Long enough to sit out a restart of the tenant's API server.
  leaderElection: {leaseDuration: 137s, renewDeadline: 107s, retryPeriod: 26s}
