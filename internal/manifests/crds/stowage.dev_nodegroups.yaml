---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodegroups.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: NodeGroup
    listKind: NodeGroupList
    plural: nodegroups
    singular: nodegroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .status.minSize
      name: Min
      type: integer
    - jsonPath: .status.maxSize
      name: Max
      type: integer
    - jsonPath: .status.headroom
      name: Headroom
      type: integer
    - jsonPath: .status.hourlyPrice
      name: Price
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - description: Whether waiting pods would be given a node, or why not
      jsonPath: .status.conditions[?(@.type=="CanGrow")].message
      name: Growth
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeGroup is a set of like nodes that can grow. The autoscaler says in
          the status what a new node would be like and how many more there can be; a
          Rollout then waits for a node rather than take down an old pod.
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
            description: NodeGroupSpec holds what the cloud cannot tell.
            properties:
              hourlyPrice:
                description: HourlyPrice is that of one node, in any currency that
                  all groups share.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: must be a decimal number in quotes, such as "1.20"
                  rule: self.matches('^[0-9]{1,9}([.][0-9]{1,9})?$')
              maxSize:
                description: |-
                  MaxSize is the most nodes. It replaces the maximum of the autoscaler's
                  flags, within the cloud's own limits.
                format: int32
                maximum: 100000
                minimum: 0
                type: integer
              minSize:
                description: |-
                  MinSize is the fewest nodes, and the group is grown to it. It replaces the
                  minimum of the autoscaler's flags, within the cloud's own limits.
                format: int32
                maximum: 100000
                minimum: 0
                type: integer
              template:
                description: Template describes the group's nodes.
                properties:
                  gpus:
                    description: GPUs are the cards of a node, where the cloud's machine
                      type does not tell them.
                    properties:
                      count:
                        description: Count is how many cards a node has. 0 says that
                          its devices are not cards.
                        format: int32
                        maximum: 128
                        minimum: 0
                        type: integer
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory is that of each card, such as 16Gi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be an amount such as 16Gi
                          rule: string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')
                      model:
                        description: Model is the product name without NVIDIA or Tesla,
                          with dashes for spaces.
                        maxLength: 63
                        type: string
                    required:
                    - count
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are put on each new node, once.
                    type: object
                  taints:
                    description: Taints are put on each new node, once.
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
            x-kubernetes-validations:
            - message: minSize is above maxSize
              rule: '!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize'
          status:
            description: |-
              NodeGroupStatus is the group as it stands, and how it can grow. It is also
              all that the autoscaler remembers: each step is written here before it is taken.
            properties:
              backoff:
                description: Backoff is set for a while after the group has failed
                  to grow.
                properties:
                  failures:
                    description: Failures counts those since the group last went long
                      without one.
                    format: int32
                    type: integer
                  message:
                    description: Message gives the cause.
                    type: string
                  since:
                    description: Since is when it last failed.
                    format: date-time
                    type: string
                  until:
                    description: Until is when it may be tried again.
                    format: date-time
                    type: string
                required:
                - failures
                - message
                - since
                - until
                type: object
              cloud:
                description: Cloud is the group in the cloud. The autoscaler leaves
                  a NodeGroup alone that it has not found there.
                properties:
                  id:
                    description: ID differs between a group and a later one of the
                      same name.
                    type: string
                  machineType:
                    description: MachineType is the name or id of its servers' flavor.
                    type: string
                  name:
                    description: Name is as the cloud spells it, which the NodeGroup's
                      own may not be able to.
                    type: string
                required:
                - id
                - name
                type: object
              coming:
                description: Coming counts the nodes that were asked for and cannot
                  take pods yet.
                format: int32
                minimum: 0
                type: integer
              conditions:
                description: Conditions holds Ready, TemplateKnown, CanGrow and CanShrink.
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
              decisions:
                description: Decisions lists the latest, oldest first.
                items:
                  description: ScalingDecision is something that the autoscaler did
                    to a group, or that came of it.
                  properties:
                    action:
                      description: |-
                        Action is also the reason of its event: ScaleUp, ScaleUpFailed, Drain, DrainCancelled,
                        ScaleDown, ScaleDownFailed, CleanUp, CleanUpFailed or DryRun.
                      type: string
                    message:
                      description: Message says what was done, and for what.
                      type: string
                    time:
                      description: Time is when it happened.
                      format: date-time
                      type: string
                  required:
                  - action
                  - message
                  - time
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              headroom:
                description: Headroom is how many more nodes waiting pods would be
                  given now.
                format: int32
                minimum: 0
                type: integer
              hourlyPrice:
                description: HourlyPrice is the spec's, or else the cloud's.
                type: string
              maxSize:
                description: MaxSize is the maximum in force, likewise.
                format: int32
                type: integer
              minSize:
                description: 'MinSize is the minimum in force: the spec''s or the
                  flags'', within the cloud''s limits.'
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              orders:
                description: Orders accounts for the servers that have no node, oldest
                  first.
                items:
                  description: NodeOrder is servers that were asked for together.
                  properties:
                    failed:
                      description: Failed servers are no longer waited for.
                      type: boolean
                    servers:
                      description: Servers counts those that have yet to arrive.
                      format: int32
                      minimum: 1
                      type: integer
                    since:
                      description: Since is when they were ordered, or were found
                        to have failed.
                      format: date-time
                      type: string
                  required:
                  - servers
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              removals:
                description: Removals lists the nodes that are on their way out.
                items:
                  description: NodeRemoval is a node on its way out.
                  properties:
                    instance:
                      description: Instance is the id of the node's server.
                      type: string
                    node:
                      description: Node is the node's name.
                      type: string
                    phase:
                      description: Phase is Draining, which alone can be undone, then
                        Requested of the cloud, then Confirmed by it.
                      enum:
                      - Draining
                      - Requested
                      - Confirmed
                      type: string
                    since:
                      description: Since is when the phase began.
                      format: date-time
                      type: string
                  required:
                  - instance
                  - node
                  - phase
                  - since
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - node
                x-kubernetes-list-type: map
              resize:
                description: Resize is the request that the cloud has not confirmed
                  yet.
                properties:
                  from:
                    description: From is the size that the group had.
                    format: int32
                    type: integer
                  lastError:
                    description: LastError is the answer to the last try, if that
                      left the outcome open.
                    type: string
                  remove:
                    description: Remove names the servers that are to go.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  since:
                    description: Since is when the request was decided on.
                    format: date-time
                    type: string
                  to:
                    description: To is the size that is asked for.
                    format: int32
                    type: integer
                required:
                - from
                - since
                - to
                type: object
              seen:
                description: Seen is the newest node that the group has had, without
                  what the spec gave it.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is what pods can have. In a template,
                      the DaemonSets have had theirs.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Capacity is the whole machine, which the cluster's
                      limits count. If absent, they count Allocatable.
                    type: object
                  cpuPools:
                    description: CPUPools are those that today's CPUProfiles would
                      give it.
                    items:
                      description: ResolvedPool is a profile's pool on one node.
                      properties:
                        aliases:
                          description: Aliases are other names that pods may ask for
                            the pool by.
                          items:
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: set
                        cpus:
                          description: |-
                            CPUs lists where the pool's containers may run; the idle siblings of an
                            exclusive pool are left out. A CPU that a grant holds is its pod's alone,
                            whichever pool lists it now.
                          maxLength: 32768
                          pattern: ^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$
                          type: string
                        name:
                          description: Name is the pool's in its profile.
                          maxLength: 63
                          type: string
                        type:
                          description: Type says how its CPUs are handed out.
                          enum:
                          - Default
                          - Shared
                          - Exclusive
                          type: string
                      required:
                      - cpus
                      - name
                      - type
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  cpuTopology:
                    description: CPUTopology lists its CPUs, by NUMA node.
                    items:
                      description: NUMACores is the physical cores of one NUMA node.
                      properties:
                        cores:
                          description: Cores has a Linux CPU list of the threads of
                            each core, such as "0,32".
                          items:
                            maxLength: 64
                            pattern: ^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$
                            type: string
                          maxItems: 8192
                          type: array
                          x-kubernetes-list-type: atomic
                        numaNode:
                          description: NUMANode is the node's number, as Linux has
                            it.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                      required:
                      - cores
                      - numaNode
                      type: object
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: atomic
                  gpus:
                    description: GPUs are its cards. Their UUIDs are made up.
                    items:
                      description: GPU is one card.
                      properties:
                        healthy:
                          description: Healthy is false for a card that must take
                            no new pods.
                          type: boolean
                        index:
                          description: Index is the card's number on the node.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                        memoryMiB:
                          description: MemoryMiB is the card's memory.
                          format: int64
                          maximum: 67108864
                          minimum: 1
                          type: integer
                        mig:
                          description: MIG is true for a card in MIG mode, which Stowage
                            leaves alone.
                          type: boolean
                        model:
                          description: Model is the product name without NVIDIA or
                            Tesla, with dashes for spaces.
                          maxLength: 63
                          minLength: 1
                          type: string
                        numaNode:
                          description: NUMANode is the NUMA node that the card is
                            attached to, if that is known.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                        uuid:
                          description: UUID identifies the card in grants.
                          maxLength: 128
                          minLength: 1
                          type: string
                      required:
                      - healthy
                      - index
                      - memoryMiB
                      - model
                      - uuid
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are the node's, but for its hostname.
                    type: object
                  taints:
                    description: Taints are those that last.
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - allocatable
                type: object
              size:
                description: Size counts the group's nodes, those on their way included.
                format: int32
                minimum: 0
                type: integer
              surplus:
                description: Surplus is set while the group has more nodes than servers.
                properties:
                  servers:
                    description: Servers is how many the Nodes that were created up
                      to then have between them.
                    format: int32
                    type: integer
                  until:
                    description: Until is when the newest Node was created that may
                      be without a server.
                    format: date-time
                    type: string
                required:
                - servers
                - until
                type: object
              template:
                description: Template is what the scheduler would see of a new node.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is what pods can have. In a template,
                      the DaemonSets have had theirs.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Capacity is the whole machine, which the cluster's
                      limits count. If absent, they count Allocatable.
                    type: object
                  cpuPools:
                    description: CPUPools are those that today's CPUProfiles would
                      give it.
                    items:
                      description: ResolvedPool is a profile's pool on one node.
                      properties:
                        aliases:
                          description: Aliases are other names that pods may ask for
                            the pool by.
                          items:
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: set
                        cpus:
                          description: |-
                            CPUs lists where the pool's containers may run; the idle siblings of an
                            exclusive pool are left out. A CPU that a grant holds is its pod's alone,
                            whichever pool lists it now.
                          maxLength: 32768
                          pattern: ^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$
                          type: string
                        name:
                          description: Name is the pool's in its profile.
                          maxLength: 63
                          type: string
                        type:
                          description: Type says how its CPUs are handed out.
                          enum:
                          - Default
                          - Shared
                          - Exclusive
                          type: string
                      required:
                      - cpus
                      - name
                      - type
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  cpuTopology:
                    description: CPUTopology lists its CPUs, by NUMA node.
                    items:
                      description: NUMACores is the physical cores of one NUMA node.
                      properties:
                        cores:
                          description: Cores has a Linux CPU list of the threads of
                            each core, such as "0,32".
                          items:
                            maxLength: 64
                            pattern: ^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$
                            type: string
                          maxItems: 8192
                          type: array
                          x-kubernetes-list-type: atomic
                        numaNode:
                          description: NUMANode is the node's number, as Linux has
                            it.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                      required:
                      - cores
                      - numaNode
                      type: object
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: atomic
                  gpus:
                    description: GPUs are its cards. Their UUIDs are made up.
                    items:
                      description: GPU is one card.
                      properties:
                        healthy:
                          description: Healthy is false for a card that must take
                            no new pods.
                          type: boolean
                        index:
                          description: Index is the card's number on the node.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                        memoryMiB:
                          description: MemoryMiB is the card's memory.
                          format: int64
                          maximum: 67108864
                          minimum: 1
                          type: integer
                        mig:
                          description: MIG is true for a card in MIG mode, which Stowage
                            leaves alone.
                          type: boolean
                        model:
                          description: Model is the product name without NVIDIA or
                            Tesla, with dashes for spaces.
                          maxLength: 63
                          minLength: 1
                          type: string
                        numaNode:
                          description: NUMANode is the NUMA node that the card is
                            attached to, if that is known.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                        uuid:
                          description: UUID identifies the card in grants.
                          maxLength: 128
                          minLength: 1
                          type: string
                      required:
                      - healthy
                      - index
                      - memoryMiB
                      - model
                      - uuid
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are the node's, but for its hostname.
                    type: object
                  taints:
                    description: Taints are those that last.
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - allocatable
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
