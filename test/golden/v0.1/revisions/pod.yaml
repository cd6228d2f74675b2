apiVersion: v1
kind: Pod
metadata:
  name: asr-x7k2p
  namespace: speech
  uid: 0d6a1c3e-8f47-4b19-a2c5-5e9b7d40f311
  labels: {app: asr, pod-template-hash: "9642869f84", stowage.dev/revision: asr-9642869f84}
  annotations:
    stowage.dev/instance: "3"
    stowage.dev/restarts: "2"
    stowage.dev/room-on: t4-1
    stowage.dev/replaces: 1e4b7a90-2c6d-4f38-b0a1-8d5c3e72f964,95f2d0c8-7a13-4e6b-9c47-b1e8a6035d2f
    stowage.dev/resizing-to: asr-5c1e9a07d3
    stowage.dev/resize-refused: exceeded quota
    stowage.dev/resized-at: "2026-03-02T10:05:00.25Z"
  ownerReferences:
  - {apiVersion: stowage.dev/v1alpha1, kind: Rollout, name: asr, uid: c2e8a7d4-19b3-4f60-8d75-0a4b6e93f1c7, controller: true, blockOwnerDeletion: true}
spec:
  schedulerName: stowage-scheduler
  schedulingGates: [{name: stowage.dev/room}]
  containers: [{name: app, image: "registry.example/asr:v2"}]
status: {phase: Pending, nominatedNodeName: t4-1}
