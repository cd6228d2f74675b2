---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: cpuprofiles.stowage.dev
spec:
  group: stowage.dev
  names:
    categories:
    - stowage
    kind: CPUProfile
    listKind: CPUProfileList
    plural: cpuprofiles
    singular: cpuprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: Nodes that the profile selects
      jsonPath: .status.nodes
      name: Nodes
      type: integer
    - description: Nodes that have its present pools
      jsonPath: .status.appliedNodes
      name: Applied
      type: integer
    - jsonPath: .status.conditions[?(@.type=="PoolsApplied")].reason
      name: Status
      type: string
    - description: Whether the kubelets offer the default pool
      jsonPath: .status.conditions[?(@.type=="AllocatableMatches")].reason
      name: Allocatable
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CPUProfile divides the CPUs of the nodes that it selects into
          pools.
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
            description: CPUProfileSpec says which nodes get which pools.
            properties:
              nodeSelector:
                description: NodeSelector chooses the nodes; {} is all of them. A
                  node may have one profile.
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
              pools:
                description: Pools do not overlap. A CPU that is in none stays idle.
                items:
                  description: CPUPool is a pool as a profile describes it.
                  properties:
                    aliases:
                      description: Aliases are other names that pods may ask for the
                        pool by.
                      items:
                        maxLength: 63
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: set
                    cores:
                      description: |-
                        Cores, in place of CPUs, is a number of physical cores. They are spread
                        evenly over the NUMA nodes.
                      format: int32
                      maximum: 8192
                      minimum: 1
                      type: integer
                    cpus:
                      description: |-
                        CPUs is a Linux CPU list, such as "4-7,10". An exclusive pool takes the
                        whole core of each CPU that it lists.
                      maxLength: 4096
                      type: string
                      x-kubernetes-validations:
                      - message: must be a list of CPUs from 0 to 9999 without spaces,
                          such as 4-7,10
                        rule: self.matches('^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$')
                    name:
                      description: Name is what pods ask for, as in cores.stowage.dev/<name>.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    smt:
                      description: |-
                        SMT says which threads of an exclusive core a container runs on: OneThread,
                        the default, which keeps the siblings idle, or AllThreads.
                      enum:
                      - OneThread
                      - AllThreads
                      type: string
                    type:
                      description: |-
                        Type says how the CPUs are handed out. Default runs every container that asks for no
                        pool, Shared is asked for in thousandths of a CPU, and Exclusive in whole cores.
                      enum:
                      - Default
                      - Shared
                      - Exclusive
                      type: string
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: give cpus or cores, not both
                    rule: '!(has(self.cpus) && has(self.cores))'
                  - message: give cpus or cores; only the Default pool may take what
                      is left
                    rule: self.type == 'Default' || has(self.cpus) || has(self.cores)
                  - message: smt is for Exclusive pools only
                    rule: self.type == 'Exclusive' || !has(self.smt)
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: exactly one pool must have type Default; without cpus or
                    cores it takes what the others leave
                  rule: self.exists_one(p, p.type == 'Default')
                - message: an alias must not be a pool's name, or another pool's alias
                  rule: self.all(p, !has(p.aliases) || p.aliases.all(a, self.all(q,
                    q.name != a && (q.name == p.name || !has(q.aliases) || !(a in
                    q.aliases)))))
            required:
            - nodeSelector
            - pools
            type: object
          status:
            description: CPUProfileStatus sums up the NodeInventories of the profile's
              nodes.
            properties:
              appliedNodes:
                description: AppliedNodes is how many of them have the pools of this
                  generation.
                format: int32
                type: integer
              conditions:
                description: Conditions holds PoolsApplied and AllocatableMatches.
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
              nodes:
                description: Nodes is how many nodes the profile selects.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  was written for.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
