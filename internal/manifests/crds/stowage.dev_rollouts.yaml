---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rollouts.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    shortNames:
    - sro
    singular: rollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.updatedReplicas
      name: Updated
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Rollout keeps a number of pods running from a template, and replaces them
          when the template changes. Unlike a Deployment, it first asks whether the new
          pod fits.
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
            description: RolloutSpec is the pods that should run, and how to get there.
            properties:
              adopt:
                description: |-
                  Adopt names a workload of this namespace whose pods are taken over as they
                  run. The workload itself is deleted.
                properties:
                  kind:
                    default: Deployment
                    description: Kind is Deployment or ReplicaSet.
                    enum:
                    - Deployment
                    - ReplicaSet
                    type: string
                  name:
                    description: Name is the workload's, in the Rollout's namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              minReadySeconds:
                description: MinReadySeconds is how long a pod must have been ready
                  to count as available.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              paused:
                description: |-
                  Paused stops an update once the pods in flight are replaced. Scaling,
                  cancelling and the replacement of lost pods go on.
                type: boolean
              replicas:
                description: |-
                  Replicas is the number of pods. If it is left out, the controller fills
                  in that of the adopted workload, or the number last in force, or 1.
                format: int32
                maximum: 100000
                minimum: 0
                type: integer
              restart:
                default: {}
                description: |-
                  Restart is what becomes of a pod that ends by itself. One that is evicted or
                  deleted is replaced under every policy.
                properties:
                  backoff:
                    default: 0s
                    description: Backoff is added to the wait once for each earlier
                      restart.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s or 1h30m
                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')
                  interval:
                    default: 0s
                    description: Interval is the wait before a pod is replaced.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s or 1h30m
                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')
                  maxTimes:
                    description: |-
                      MaxTimes is the most restarts of one pod, or 0 for no limit. A pod that
                      has run for 30 minutes starts again from none.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  policy:
                    default: Always
                    description: Policy is Always, OnFailure or Never.
                    enum:
                    - Always
                    - OnFailure
                    - Never
                    type: string
                type: object
              revisionHistoryLimit:
                default: 10
                description: RevisionHistoryLimit is how many revisions that are out
                  of use are kept for undo.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: Selector must match the template's labels. It may be
                  left out when adopting.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              strategy:
                default: {}
                description: Strategy is how old pods give way to new ones.
                properties:
                  manual:
                    description: Manual pauses after each step but the last. One resume
                      buys one step.
                    type: boolean
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 25%
                    description: |-
                      MaxSurge is how many pods there may be beyond replicas: a number, or a
                      percentage that is rounded up.
                    maxLength: 5
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of pods from 0 to 100000, or a percentage
                        such as 25%
                      rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]{0,3})%$'')'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxUnavailable is how far below replicas an update may take the available
                      pods: a number, or a percentage that is rounded down. Left out, it is 25%
                      rounded up, but never the last pod.
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of pods from 0 to 100000, or a percentage
                        up to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^(0|[1-9][0-9]?|100)%$'')'
                  onFailure:
                    default: Pause
                    description: 'OnFailure is what happens to an update that passes
                      its deadline: Pause, or Rollback.'
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  order:
                    default: Auto
                    description: |-
                      Order says which comes first. Auto creates the new pod where it fits, and otherwise
                      removes the old pod whose going makes room, and holds that room. CreateFirst never
                      removes an available pod before its replacement is available. DeleteFirst creates
                      a new pod only once an old one has gone.
                    enum:
                    - Auto
                    - CreateFirst
                    - DeleteFirst
                    type: string
                  progressDeadline:
                    default: 10m
                    description: |-
                      ProgressDeadline is how long it may take for one more pod to become
                      available, or 0s for no limit. Time spent paused or blocked does not count.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s or 1h30m
                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')
                  resize:
                    default: PreferInPlace
                    description: |-
                      Resize is how a change to CPU or memory alone reaches the pods. PreferInPlace resizes
                      them as they run, and replaces those that cannot be. InPlace leaves those as they
                      are. Replace treats the change like any other.
                    enum:
                    - PreferInPlace
                    - InPlace
                    - Replace
                    type: string
                  stepInterval:
                    default: 0s
                    description: StepInterval is the least time from the end of one
                      step to the start of the next.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s or 1h30m
                      rule: self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')
                type: object
                x-kubernetes-validations:
                - message: maxSurge and maxUnavailable are both 0, so no pod could
                    ever be replaced; raise one
                  rule: '!(has(self.maxSurge) && string(self.maxSurge) in [''0'',
                    ''0%''] && has(self.maxUnavailable) && string(self.maxUnavailable)
                    in [''0'', ''0%''])'
                - message: order CreateFirst needs a maxSurge above 0
                  rule: '!(has(self.order) && self.order == ''CreateFirst'' && has(self.maxSurge)
                    && string(self.maxSurge) in [''0'', ''0%''])'
                - message: order DeleteFirst needs a maxUnavailable above 0
                  rule: '!(has(self.order) && self.order == ''DeleteFirst'' && has(self.maxUnavailable)
                    && string(self.maxUnavailable) in [''0'', ''0%''])'
              template:
                description: |-
                  Template is a pod template. It may be left out when adopting. The pods'
                  schedulerName is always Stowage's, and their restartPolicy follows restart.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: give selector and template, or adopt a Deployment that has
                them
              rule: has(self.adopt) || has(self.selector) && has(self.template)
            - message: selector cannot change; create another Rollout
              rule: '!has(oldSelf.selector) || has(self.selector) && self.selector
                == oldSelf.selector'
          status:
            default:
              observedGeneration: 0
            description: Status is there from the start, or Helm and Flux would take
              a new Rollout for a ready one.
            properties:
              adoption:
                description: Adoption is there once an adoption has begun. A Rollout
                  adopts only once.
                properties:
                  complete:
                    description: Complete says that all its pods are the Rollout's.
                    type: boolean
                  kind:
                    default: Deployment
                    description: Kind is Deployment or ReplicaSet.
                    enum:
                    - Deployment
                    - ReplicaSet
                    type: string
                  name:
                    description: Name is the workload's, in the Rollout's namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                  uid:
                    description: UID is the workload's. It is absent if there was
                      none, and the Rollout started from its template.
                    type: string
                required:
                - name
                type: object
              availableReplicas:
                description: AvailableReplicas counts those that have been ready for
                  minReadySeconds.
                format: int32
                type: integer
              cancelledRevision:
                description: CancelledRevision, while it equals UpdateRevision, sends
                  the pods back to CurrentRevision.
                type: string
              conditions:
                description: Conditions holds Ready, Available and Stalled.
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
              currentRevision:
                description: CurrentRevision is the last one that was rolled out in
                  full, or else the first.
                type: string
              message:
                description: Message says what is happening and, if nothing is, the
                  way out.
                type: string
              neededStrategy:
                description: NeededStrategy is the change to spec.strategy that would
                  let a Blocked Rollout go on, if any would.
                properties:
                  maxUnavailable:
                    description: MaxUnavailable is the value for spec.strategy.maxUnavailable,
                      if that has to change.
                    format: int32
                    type: integer
                  order:
                    description: Order is the value for spec.strategy.order, if that
                      has to change.
                    enum:
                    - Auto
                    - CreateFirst
                    - DeleteFirst
                    type: string
                  resize:
                    description: Resize is the value for spec.strategy.resize, if
                      that has to change.
                    enum:
                    - PreferInPlace
                    - InPlace
                    - Replace
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              phase:
                description: Phase sums up the Rollout in one word.
                enum:
                - Deploying
                - Running
                - Updating
                - Paused
                - Blocked
                - Failed
                type: string
              progress:
                description: Progress is what the deadline is measured against.
                properties:
                  available:
                    description: Available is the most pods of that revision that
                      have been available.
                    format: int32
                    type: integer
                  deadlineExceeded:
                    description: DeadlineExceeded halts the update until a resume
                      clears it.
                    type: boolean
                  deployed:
                    description: Deployed says that all pods have been available once.
                    type: boolean
                  replicas:
                    description: Replicas is the number of pods that it was last heading
                      for.
                    format: int32
                    type: integer
                  revision:
                    description: Revision is the one that the Rollout was last heading
                      for.
                    type: string
                  since:
                    description: Since is when the deadline began to run. It is absent
                      while it does not.
                    format: date-time
                    type: string
                type: object
              readyReplicas:
                description: ReadyReplicas counts those of them that are ready.
                format: int32
                type: integer
              replicas:
                description: Replicas counts the pods that have not ended and are
                  not being deleted.
                format: int32
                type: integer
              revisions:
                description: Revisions lists the current one, the update, and any
                  other that has pods, oldest first.
                items:
                  description: RevisionStatus counts the pods of one revision.
                  properties:
                    name:
                      description: Name is that of its ControllerRevision.
                      type: string
                    number:
                      description: Number orders the revisions, as `stowage rollout
                        history` does.
                      format: int64
                      type: integer
                    readyReplicas:
                      description: ReadyReplicas counts those of them that are ready.
                      format: int32
                      type: integer
                    replicas:
                      description: Replicas counts its pods that have not ended and
                        are not being deleted.
                      format: int32
                      type: integer
                  required:
                  - name
                  - number
                  - readyReplicas
                  - replicas
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              rolledBack:
                description: RolledBack says that it was the deadline that cancelled
                  it.
                type: boolean
              selector:
                description: Selector is the pods' selector as text, for the scale
                  subresource.
                type: string
              steps:
                description: Steps is set during an update that is manual, has a step
                  interval, or is paused.
                properties:
                  approved:
                    description: |-
                      Approved is the last step after which the update was resumed. A manual
                      update begins its next step once this equals Started.
                    format: int32
                    type: integer
                  completedAt:
                    description: CompletedAt is when the latest step ended, if it
                      has.
                    format: date-time
                    type: string
                  started:
                    description: Started counts the steps that have begun.
                    format: int32
                    type: integer
                  updatedReplicas:
                    description: UpdatedReplicas is the number of updated pods at
                      the end of the latest step.
                    format: int32
                    type: integer
                type: object
              updateRevision:
                description: UpdateRevision is that of the template in the spec.
                type: string
              updatedReplicas:
                description: UpdatedReplicas counts those of UpdateRevision.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
