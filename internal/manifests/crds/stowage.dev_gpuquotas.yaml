---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gpuquotas.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: GPUQuota
    listKind: GPUQuotaList
    plural: gpuquotas
    singular: gpuquota
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: Cards in use and allowed, by model
      jsonPath: .status.summary
      name: Used
      type: string
    - jsonPath: .spec.gpuPools
      name: Pools
      type: string
    - jsonPath: .status.conditions[?(@.type=="WithinLimits")].status
      name: Within-Limits
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GPUQuota caps the cards that the pods of its namespace may hold. Where there
          are several, all of them hold.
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
            description: |-
              GPUQuotaSpec is what a namespace may hold. A share is charged the larger of
              its compute and memory fractions of a card.
            properties:
              gpuPools:
                description: |-
                  GPUPools lists the values of the node label stowage.dev/gpu-pool whose
                  cards may be used. Empty allows every node.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              limits:
                description: Limits all hold. A model that none of them covers is
                  forbidden.
                items:
                  description: GPULimit caps one model.
                  properties:
                    cards:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Cards is a number of cards, such as 3 or "2.5".
                      maxLength: 20
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a number of cards from 0 up, such as 3 or
                          "2.5"
                        rule: 'type(self) == int ? self >= 0 && self < 1000000000
                          : self.matches(''^[0-9]{1,9}([.][0-9]{1,9})?[mk]?$'')'
                    model:
                      description: |-
                        Model caps the sum of all models that it matches, in any case, whole or up
                        to a dash. "*" caps each unlisted model on its own.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be * or a model such as T4 or A100-SXM4: the
                          product name without NVIDIA or Tesla, with dashes for spaces'
                        rule: self.matches('^([*]|[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)$')
                          && !self.matches('(?i)^(nvidia|tesla)(-|$)')
                  required:
                  - cards
                  - model
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - model
                x-kubernetes-list-type: map
            type: object
          status:
            description: |-
              GPUQuotaStatus is what the namespace's bound pods hold. It is for people:
              the scheduler counts for itself, pods in flight included.
            properties:
              conditions:
                description: Conditions holds WithinLimits.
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              summary:
                description: 'Summary is Used on one line, as in "T4: 1.5/2.5".'
                type: string
              used:
                description: Used has an entry for each listed model, and for each
                  other model in use.
                items:
                  description: GPUUse is how much of one limit is used.
                  properties:
                    cards:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Cards is rounded up to a thousandth.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    model:
                      description: Model is that of a limit, or one in use that no
                        limit lists.
                      type: string
                  required:
                  - cards
                  - model
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - model
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
