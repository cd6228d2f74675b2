---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hostedschedulers.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: HostedScheduler
    listKind: HostedSchedulerList
    plural: hostedschedulers
    singular: hostedscheduler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.profile
      name: Profile
      type: string
    - description: The tenant's Kubernetes version
      jsonPath: .status.tenant.version
      name: Tenant
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lease
      name: Lease
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostedScheduler is a scheduler that runs in this cluster and
          serves another, the tenant.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HostedSchedulerSpec says whom to serve, and how. The Secrets
              and ConfigMaps that it names are in its namespace.
            properties:
              configuration:
                description: Configuration is a KubeSchedulerConfiguration. Its default
                  key is config.yaml.
                properties:
                  key:
                    description: Key is the file's.
                    maxLength: 253
                    pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                  name:
                    description: Name is the ConfigMap's.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              featureGates:
                additionalProperties:
                  type: boolean
                description: FeatureGates are kube-scheduler's, by name.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a feature gate's name has only letters and digits
                  rule: self.all(gate, gate.matches('^[A-Za-z0-9]+$'))
              image:
                description: |-
                  Image is one of stowage-control, by default the operator's own. If its name
                  has kube-scheduler in it, it is a stock scheduler, and its tag says which Kubernetes.
                maxLength: 512
                type: string
              imagePullSecrets:
                description: ImagePullSecrets are for pulling the image.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              kubeconfigSecret:
                description: KubeconfigSecret leads to the tenant.
                properties:
                  key:
                    default: kubeconfig
                    description: Key is the kubeconfig's in the Secret.
                    maxLength: 253
                    pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                  name:
                    description: |-
                      Name is that of a Secret in the same namespace. Its kubeconfig must hold the
                      credentials itself: exec plugins, auth providers and file paths are refused.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              leaderElection:
                description: |-
                  LeaderElection is always on, since old and new pods overlap. What is unset
                  comes from the configuration, or else is kube-scheduler's default.
                properties:
                  leaseDuration:
                    description: LeaseDuration is how long a standby waits for a silent
                      leader. kube-scheduler's default is 15s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be 1s or more
                      rule: duration(self) >= duration('1s')
                  leaseName:
                    description: |-
                      LeaseName is that of a Lease in the tenant's kube-system. The default is
                      kube-scheduler for default-scheduler, and otherwise the scheduler's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  renewDeadline:
                    description: RenewDeadline is how long a leader tries to renew
                      before it stops. kube-scheduler's default is 10s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be more than 0s
                      rule: duration(self) > duration('0s')
                  retryPeriod:
                    description: RetryPeriod is the pause between tries. kube-scheduler's
                      default is 2s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be more than 0s
                      rule: duration(self) > duration('0s')
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: NodeSelector confines the pods to nodes of this cluster.
                type: object
              policy:
                description: Policy is a scheduler Policy of Kubernetes 1.22 or earlier.
                  Its default key is policy.cfg.
                properties:
                  key:
                    description: Key is the file's.
                    maxLength: 253
                    pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                  name:
                    description: Name is the ConfigMap's.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              priorityClassName:
                description: PriorityClassName is the pods'.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              profile:
                description: Profile is Stowage, unless there is a configuration or
                  a policy.
                enum:
                - Stowage
                - LowNodeUtilization
                - HighNodeUtilization
                - NoScoring
                type: string
              profiling:
                description: Profiling serves /debug/pprof.
                type: boolean
              replicas:
                default: 2
                description: Replicas is the number of pods, of which one leads.
                format: int32
                maximum: 16
                minimum: 0
                type: integer
              resources:
                description: Resources are the scheduler's. Without them, those on
                  the live Deployment are kept.
                properties:
                  limits:
                    description: Limits are the most that it may use.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: CPU is an amount such as 2 or 500m.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 2 or 500m
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?m?$')
                      ephemeral-storage:
                        anyOf:
                        - type: integer
                        - type: string
                        description: EphemeralStorage is an amount such as 1Gi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 512Mi
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory is an amount such as 512Mi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 512Mi
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')
                    type: object
                  requests:
                    description: Requests are set aside for the container.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: CPU is an amount such as 2 or 500m.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 2 or 500m
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?m?$')
                      ephemeral-storage:
                        anyOf:
                        - type: integer
                        - type: string
                        description: EphemeralStorage is an amount such as 1Gi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 512Mi
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory is an amount such as 512Mi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 512Mi
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')
                    type: object
                type: object
              schedulerName:
                description: SchedulerName is what a stock profile or a policy serves,
                  in place of default-scheduler.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: only the profile Stowage can serve stowage-scheduler
                  rule: self != 'stowage-scheduler'
              serveDefaultScheduler:
                description: ServeDefaultScheduler has the profile Stowage serve default-scheduler
                  too, in a tenant without a kube-scheduler.
                type: boolean
              spread:
                description: Spread says how firmly several replicas keep to different
                  nodes and zones. The default is Preferred.
                enum:
                - Preferred
                - Required
                type: string
              strategy:
                description: Strategy paces the replacement of pods. By default no
                  old pod goes before a new one is ready.
                properties:
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxSurge is a number or a percentage, 1 if unset.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number or a percentage up to 999, such as
                        1 or 50%
                      rule: 'type(self) == int ? self >= 0 && self <= 999 : self.matches(''^(0|[1-9][0-9]{0,2})%$'')'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxUnavailable is a number or a percentage, 0 if
                      unset.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number or a percentage up to 999, such as
                        1 or 50%
                      rule: 'type(self) == int ? self >= 0 && self <= 999 : self.matches(''^(0|[1-9][0-9]{0,2})%$'')'
                type: object
                x-kubernetes-validations:
                - message: with a maxSurge of 0, maxUnavailable must be more than
                    0
                  rule: '!has(self.maxSurge) || !(string(self.maxSurge) in [''0'',
                    ''0%'']) || has(self.maxUnavailable) && !(string(self.maxUnavailable)
                    in [''0'', ''0%''])'
              tls:
                description: TLS is for the scheduler's own port, 10259.
                properties:
                  certificateSecret:
                    description: CertificateSecret holds tls.crt and tls.key. Without
                      it, each pod signs a certificate for itself.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  ciphers:
                    description: Ciphers replace the profile's. They go by IANA's
                      names or by OpenSSL's.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  minVersion:
                    description: MinVersion replaces the profile's.
                    enum:
                    - VersionTLS10
                    - VersionTLS11
                    - VersionTLS12
                    - VersionTLS13
                    type: string
                  profile:
                    description: Profile is Intermediate if unset.
                    enum:
                    - Old
                    - Intermediate
                    - Modern
                    - Custom
                    type: string
                type: object
                x-kubernetes-validations:
                - message: the profile Custom needs minVersion or ciphers
                  rule: '!has(self.profile) || self.profile != ''Custom'' || has(self.minVersion)
                    || has(self.ciphers)'
              tolerations:
                description: Tolerations are the pods'.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              verbosity:
                default: 2
                description: Verbosity is the scheduler's -v.
                format: int32
                maximum: 10
                minimum: 0
                type: integer
            required:
            - kubeconfigSecret
            type: object
            x-kubernetes-validations:
            - message: give only one of profile, configuration and policy
              rule: '[has(self.profile), has(self.configuration), has(self.policy)].filter(given,
                given).size() <= 1'
            - message: schedulerName is for a stock profile or a policy; the profile
                Stowage serves stowage-scheduler, and a configuration names its own
              rule: '!has(self.schedulerName) || has(self.policy) || self.?profile.orValue(''Stowage'')
                != ''Stowage'''
            - message: serveDefaultScheduler is for the profile Stowage
              rule: '!self.?serveDefaultScheduler.orValue(false) || !has(self.configuration)
                && !has(self.policy) && self.?profile.orValue(''Stowage'') == ''Stowage'''
          status:
            default:
              observedGeneration: 0
            description: Status is there from the start, or Helm and Flux would take
              a new HostedScheduler for a ready one.
            properties:
              conditions:
                description: Conditions holds Accepted, Reachable, Available and Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lease:
                description: Lease is in the tenant, as NAMESPACE/NAME.
                type: string
              notes:
                description: Notes say what of the configuration or policy was replaced
                  or left out.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              profile:
                description: Profile is a profile's name, Configuration or Policy.
                type: string
              readyReplicas:
                description: ReadyReplicas counts those of them that are ready.
                format: int32
                type: integer
              replicas:
                description: Replicas counts the Deployment's pods.
                format: int32
                type: integer
              schedulerNames:
                description: SchedulerNames are those whose pods it places.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              selector:
                description: Selector is the pods' selector as text, for the scale
                  subresource.
                type: string
              tenant:
                description: Tenant is what the Deployment was made for. It stands
                  in while the tenant does not answer.
                properties:
                  kubeconfigHash:
                    description: KubeconfigHash tells which kubeconfig that was.
                    type: string
                  user:
                    description: User is whom it takes the kubeconfig for.
                    type: string
                  version:
                    description: Version is its Kubernetes, such as 1.34.
                    type: string
                required:
                - kubeconfigHash
                - user
                - version
                type: object
              updatedReplicas:
                description: UpdatedReplicas counts those of its present template.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'the name is part of a Service''s: begin it with a letter, use
            no dots, and keep it to 55 characters'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,53}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
