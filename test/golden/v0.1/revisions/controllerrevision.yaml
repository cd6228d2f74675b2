apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: asr-9642869f84
  namespace: speech
  labels: {stowage.dev/rollout: c2e8a7d4-19b3-4f60-8d75-0a4b6e93f1c7}
  annotations:
    kubernetes.io/change-cause: The larger model
    stowage.dev/adopted-from: '{"kind":"Deployment","name":"asr","uid":"7b0c5f0e-52d1-4c56-9a0e-3d1f6c2b8a44","selector":"app=asr","pods":["app=asr,pod-template-hash=6d9f7c5b8"]}'
  ownerReferences:
  - {apiVersion: stowage.dev/v1alpha1, kind: Rollout, name: asr, uid: c2e8a7d4-19b3-4f60-8d75-0a4b6e93f1c7, controller: true, blockOwnerDeletion: true}
revision: 2
data:
  template:
    metadata:
      labels: {app: asr}
      annotations: {stowage.dev/gpu-models: T4}
    spec:
      containers:
      - name: app
        image: registry.example/asr:v2
        ports: [{name: http, containerPort: 8080}]
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        readinessProbe: {httpGet: {path: /ready, port: http}}
        resources:
          requests: {cpu: 500m, memory: 4Gi}
          limits: {stowage.dev/gpu-percent: "30"}
        volumeMounts: [{name: settings, mountPath: /etc/asr}]
      volumes: [{name: settings, configMap: {name: asr}}]
