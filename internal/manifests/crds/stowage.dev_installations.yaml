---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: installations.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: Installation
    listKind: InstallationList
    plural: installations
    singular: installation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: The last version that was healthy
      jsonPath: .status.lastHealthy.version
      name: Version
      type: string
    - jsonPath: .spec.version
      name: Wanted
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.kubeconfigSecret.name
      name: Secret
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Installation keeps Stowage installed in one cluster.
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
            description: InstallationSpec says what to install, and where.
            properties:
              agent:
                description: Agent tunes the DaemonSet that applies grants on the
                  nodes.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: Resources replace the default requests.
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
                  tolerations:
                    description: Tolerations add to the component's own.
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
                type: object
              autoscaler:
                description: Autoscaler is installed if set.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  cloudConfigSecret:
                    description: |-
                      CloudConfigSecret is a cloud.conf or a clouds.yaml. The whole Secret is mounted
                      at /etc/stowage/cloud, so the file can name a CA bundle beside it.
                    properties:
                      key:
                        default: cloud.conf
                        description: Key is the file's in the Secret.
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: Name is the Secret's.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  clusterName:
                    description: ClusterName is the cluster's name or UUID in Magnum.
                    maxLength: 255
                    minLength: 1
                    type: string
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  replicas:
                    description: Replicas is 2 if unset.
                    format: int32
                    maximum: 16
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources replace the default requests.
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
                  tolerations:
                    description: Tolerations add to the component's own.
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
                required:
                - cloudConfigSecret
                - clusterName
                type: object
              controller:
                description: Controller also serves admission.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  replicas:
                    description: Replicas is 2 if unset.
                    format: int32
                    maximum: 16
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources replace the default requests.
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
                  tolerations:
                    description: Tolerations add to the component's own.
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
                type: object
              extender:
                description: Extender is installed if set.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: Resources replace the default requests.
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
                  tlsSecret:
                    description: TLSSecret holds tls.crt and tls.key to serve with,
                      and ca.crt, the authority of the schedulers' client certificates.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tolerations:
                    description: Tolerations add to the component's own.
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
                required:
                - tlsSecret
                type: object
              gateway:
                description: Gateway, the BCS API, is installed if set.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  clusterID:
                    description: ClusterID is what clients send as BCS-ClusterID.
                    maxLength: 255
                    minLength: 1
                    type: string
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  replicas:
                    description: Replicas is 2 if unset.
                    format: int32
                    maximum: 16
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources replace the default requests.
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
                  tlsSecret:
                    description: TLSSecret holds tls.crt and tls.key.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tolerations:
                    description: Tolerations add to the component's own.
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
                required:
                - clusterID
                - tlsSecret
                type: object
              imagePullSecrets:
                description: ImagePullSecrets are for every component.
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
                description: |-
                  KubeconfigSecret leads to the cluster. Without it the Installation means
                  this cluster, and counts only in the operator's own namespace.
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
              registry:
                description: Registry holds the images stowage-control and stowage-agent.
                  The default is the operator's own.
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: must be a host and perhaps a path, such as registry.example:5000/stowage,
                    without a scheme or a last slash
                  rule: self.matches('^[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$')
              removal:
                description: Removal says what deleting the Installation does. It
                  can still be changed after that.
                properties:
                  deleteData:
                    description: |-
                      DeleteData also deletes the custom resource definitions, and so every
                      Rollout with its pods, CPUProfile, GPUQuota, NodeGroup and NodeInventory.
                    type: boolean
                  force:
                    description: Force removes Stowage although pods, Rollouts or
                      nodes depend on it, and gives up on a cluster that cannot be
                      reached.
                    type: boolean
                type: object
              scheduler:
                description: Scheduler tunes stowage-scheduler.
                properties:
                  args:
                    description: Args follow the component's own flags, and so override
                      them.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  hosted:
                    description: Hosted leaves the scheduler to a HostedScheduler.
                      Its account and roles are still installed.
                    type: boolean
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector confines the component's pods to nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName replaces Stowage's own class, which
                      is high and never preempts.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  replicas:
                    description: Replicas is 2 if unset.
                    format: int32
                    maximum: 16
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources replace the default requests.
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
                  tolerations:
                    description: Tolerations add to the component's own.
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
                type: object
              suspend:
                description: Suspend has the operator leave the cluster as it is,
                  even when the Installation is deleted.
                type: boolean
              upgrade:
                default:
                  progressDeadline: 5m
                  soak: 15s
                description: Upgrade paces an upgrade.
                properties:
                  progressDeadline:
                    default: 5m
                    description: ProgressDeadline is how long an upgrade may go without
                      another pod becoming ready, before it is rolled back.
                    maxLength: 32
                    type: string
                  soak:
                    default: 15s
                    description: |-
                      Soak is how long the first node's new agent must stay ready before the others
                      are replaced, and the other components' new pods before the upgrade is over.
                    maxLength: 32
                    type: string
                type: object
                x-kubernetes-validations:
                - message: soak must be from 0s up, and shorter than progressDeadline
                  rule: duration(self.soak) >= duration('0s') && duration(self.soak)
                    < duration(self.progressDeadline)
              version:
                description: Version is the images' tag.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be an image tag, such as v0.1.0
                  rule: self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*$')
            required:
            - version
            type: object
            x-kubernetes-validations:
            - message: an Installation cannot move between this cluster and another;
                create a second one
              rule: has(self.kubeconfigSecret) == has(oldSelf.kubeconfigSecret)
          status:
            default:
              observedGeneration: 0
            description: Status is there from the start, or Helm and Flux would take
              a new Installation for a ready one.
            properties:
              attempt:
                description: Attempt is the installation, upgrade or rollback that
                  is under way.
                properties:
                  canary:
                    description: Canary is the node whose agent goes first, until
                      it has soaked.
                    type: string
                  excused:
                    description: Excused are the nodes that were not ready beforehand,
                      or whose agent was not. They do not fail the attempt.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  id:
                    description: ID is a hash of what is being rolled out.
                    type: string
                  progress:
                    description: Progress is the most new pods that have been ready
                      at once.
                    format: int32
                    type: integer
                  progressTime:
                    description: ProgressTime is when that was reached. The deadline
                      runs from it.
                    format: date-time
                    type: string
                  startTime:
                    description: StartTime is when the attempt began.
                    format: date-time
                    type: string
                required:
                - id
                - progressTime
                - startTime
                type: object
              clusterUID:
                description: ClusterUID is that of the target's kube-system. When
                  the kubeconfig leads to another cluster, the rest is forgotten.
                type: string
              components:
                description: Components counts the pods of each. The agent's on nodes
                  that are not ready are left out.
                items:
                  description: ComponentStatus counts a component's pods. The agent's
                    on nodes that are not ready are left out.
                  properties:
                    desired:
                      description: Desired is how many pods it is to have.
                      format: int32
                      type: integer
                    name:
                      description: Name is the component's, such as scheduler.
                      type: string
                    ready:
                      description: Ready counts those that are ready.
                      format: int32
                      type: integer
                    updated:
                      description: Updated counts those of the template that is being
                        rolled out.
                      format: int32
                      type: integer
                  required:
                  - desired
                  - name
                  - ready
                  - updated
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: Conditions holds Reachable, Available and Ready.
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
              dependents:
                description: Dependents is what a deleted Installation waits for.
                properties:
                  nodes:
                    description: Nodes have given Stowage their cards or CPUs, or
                      are being handed over or drained by it.
                    properties:
                      count:
                        description: Count is how many there are.
                        format: int32
                        type: integer
                      names:
                        description: Names has the first few.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - count
                    - names
                    type: object
                  pods:
                    description: Pods hold a grant, or name Stowage's scheduler.
                    properties:
                      count:
                        description: Count is how many there are.
                        format: int32
                        type: integer
                      names:
                        description: Names has the first few.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - count
                    - names
                    type: object
                  rollouts:
                    description: Rollouts would no longer be run.
                    properties:
                      count:
                        description: Count is how many there are.
                        format: int32
                        type: integer
                      names:
                        description: Names has the first few.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - count
                    - names
                    type: object
                type: object
              lastHealthy:
                description: LastHealthy is what a failed upgrade returns to. It is
                  a copy from the spec, whose schema has checked it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              lastHealthyPods:
                description: |-
                  LastHealthyPods are that release's templates, by workload. A newer operator
                  may render others, with flags that the release's images do not know.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              lostSince:
                description: LostSince is when the operator began to fail to read
                  the cluster.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              phase:
                description: |-
                  Phase is Installing, Running, Degraded, Upgrading, RollingBack, RolledBack,
                  Failed, Blocked, Unreachable, Suspended, InUse or Removing.
                type: string
              removalBegun:
                description: RemovalBegun is set once it waits no longer. New dependents
                  do not bring Stowage back.
                type: boolean
              rolledBack:
                description: RolledBack is the upgrade that failed, for as long as
                  the spec asks for it.
                properties:
                  cause:
                    description: Cause says why it was given up.
                    type: string
                  id:
                    description: ID is a hash of the release and of the annotation
                      stowage.dev/retry.
                    type: string
                  version:
                    description: Version is the one that failed.
                    type: string
                required:
                - cause
                - id
                - version
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
