---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeinventories.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: NodeInventory
    listKind: NodeInventoryList
    plural: nodeinventories
    singular: nodeinventory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: The first card's model
      jsonPath: .status.gpus[0].model
      name: Model
      type: string
    - description: The first card's memory
      jsonPath: .status.gpus[0].memoryMiB
      name: Memory-MiB
      type: integer
    - jsonPath: .status.cpuProfile
      name: CPU-Profile
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeInventory lists the hardware of the node of the same name.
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
          status:
            description: |-
              NodeInventoryStatus is what was found on a node. It says nothing of what is
              in use; the pods' grants do. The agent writes it, except for the pools and
              their conditions, which the controller works out.
            properties:
              conditions:
                description: Conditions holds Ready, FailsClosed, Uncontested, CDIVisible,
                  PoolsApplied and AllocatableMatches.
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
              cpuPools:
                description: CPUPools is the last good layout. It is empty if Stowage
                  does not manage the node's CPUs.
                items:
                  description: ResolvedPool is a profile's pool on one node.
                  properties:
                    aliases:
                      description: Aliases are other names that pods may ask for the
                        pool by.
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
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              cpuProfile:
                description: CPUProfile names the profile that CPUPools came from.
                type: string
              cpuTopology:
                description: CPUTopology lists the online CPUs, by NUMA node.
                items:
                  description: NUMACores is the physical cores of one NUMA node.
                  properties:
                    cores:
                      description: Cores has a Linux CPU list of the threads of each
                        core, such as "0,32".
                      items:
                        maxLength: 64
                        pattern: ^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$
                        type: string
                      maxItems: 8192
                      type: array
                      x-kubernetes-list-type: atomic
                    numaNode:
                      description: NUMANode is the node's number, as Linux has it.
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
                x-kubernetes-list-map-keys:
                - numaNode
                x-kubernetes-list-type: map
              gpus:
                description: GPUs lists the node's cards.
                items:
                  description: GPU is one card.
                  properties:
                    healthy:
                      description: Healthy is false for a card that must take no new
                        pods.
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
                      description: Model is the product name without NVIDIA or Tesla,
                        with dashes for spaces.
                      maxLength: 63
                      minLength: 1
                      type: string
                    numaNode:
                      description: NUMANode is the NUMA node that the card is attached
                        to, if that is known.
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
                x-kubernetes-list-map-keys:
                - uuid
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: each card must have its own index
                  rule: self.all(a, self.exists_one(b, b.index == a.index))
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
              overruns:
                description: Overruns lists the containers that have stayed over their
                  grants.
                items:
                  description: Overrun is a container that has used more of a card
                    than it was granted, for longer than its agent allows.
                  properties:
                    container:
                      description: Container is the container's name.
                      type: string
                    granted:
                      description: Granted is in MiB for memory, and in percent for
                        compute.
                      format: int64
                      type: integer
                    namespace:
                      description: Namespace is the pod's.
                      type: string
                    pod:
                      description: Pod is the pod's name.
                      type: string
                    podUID:
                      description: PodUID tells it from a later pod of that name.
                      type: string
                    resource:
                      description: Resource is what it uses too much of.
                      enum:
                      - memory
                      - compute
                      type: string
                    since:
                      description: Since is when the container went over.
                      format: date-time
                      type: string
                    used:
                      description: Used is in the same unit, and is from when the
                        overrun was reported. The agent's metrics have the present
                        use.
                      format: int64
                      type: integer
                    uuid:
                      description: UUID is the card's.
                      type: string
                  required:
                  - container
                  - granted
                  - namespace
                  - pod
                  - podUID
                  - resource
                  - since
                  - used
                  - uuid
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
