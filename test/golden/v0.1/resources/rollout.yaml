apiVersion: stowage.dev/v1alpha1
kind: Rollout
metadata:
  name: asr
  namespace: speech
  uid: c2e8a7d4-19b3-4f60-8d75-0a4b6e93f1c7
  annotations: {kubernetes.io/change-cause: The larger model}
spec:
  replicas: 4
  selector:
    matchLabels: {app: asr}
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
  adopt: {kind: Deployment, name: asr}
  paused: true
  minReadySeconds: 30
  revisionHistoryLimit: 5
  strategy:
    order: CreateFirst
    maxSurge: 25%
    maxUnavailable: 1
    stepInterval: 1m30s
    manual: true
    progressDeadline: 10m0s
    onFailure: Rollback
    resize: InPlace
  restart: {policy: OnFailure, interval: 5s, backoff: 10s, maxTimes: 3}
status:
  observedGeneration: 7
  phase: Blocked
  message: "a new pod does not fit: needs 30% of one T4; the best card, t4-1 #0, has 10% free"
  neededStrategy: {order: Auto, maxUnavailable: 1, resize: PreferInPlace}
  replicas: 4
  readyReplicas: 4
  availableReplicas: 3
  updatedReplicas: 1
  selector: app=asr
  currentRevision: asr-5c1e9a07d3
  updateRevision: asr-9642869f84
  cancelledRevision: asr-9642869f84
  rolledBack: true
  steps: {started: 2, approved: 1, updatedReplicas: 2, completedAt: "2026-03-02T10:05:00.250000Z"}
  progress: {revision: asr-5c1e9a07d3, replicas: 4, available: 3, since: "2026-03-02T10:15:00.500000Z", deadlineExceeded: true, deployed: true}
  revisions:
  - {name: asr-9642869f84, number: 2, replicas: 1, readyReplicas: 1}
  - {name: asr-5c1e9a07d3, number: 3, replicas: 3, readyReplicas: 3}
  adoption: {kind: Deployment, name: asr, uid: 7b0c5f0e-52d1-4c56-9a0e-3d1f6c2b8a44, complete: true}
  conditions:
  - {type: Stalled, status: "True", reason: NoRoom, message: a new pod does not fit, observedGeneration: 7, lastTransitionTime: "2026-03-02T10:15:00Z"}
