package v1alpha1

import corev1 "k8s.io/api/core/v1"

// SchedulerName is the spec.schedulerName of pods that Stowage places.
const SchedulerName = "stowage-scheduler"

// What a container may ask for in its limits. Nodes do not advertise these, so
// that no other scheduler can place such a pod.
const (
	// ResourceGPU is a number of distinct cards. Alone it means whole cards; it
	// is 1 if only a percentage or memory is given.
	ResourceGPU corev1.ResourceName = "stowage.dev/gpu"
	// ResourceGPUPercent is 1 to 100 of each card's compute. Without
	// ResourceGPUMemory it takes the same share of memory, rounded down.
	ResourceGPUPercent corev1.ResourceName = "stowage.dev/gpu-percent"
	// ResourceGPUMemory is memory on each card, rounded up to MiB. Without
	// ResourceGPUPercent it takes the same share of compute, rounded down, at least 1.
	ResourceGPUMemory corev1.ResourceName = "stowage.dev/gpu-memory"
)

// What a container may ask of a CPU pool in its limits. The pool's name, or an alias, follows.
const (
	// ResourcePrefixCores is whole cores of an exclusive pool.
	ResourcePrefixCores = "cores.stowage.dev/"
	// ResourcePrefixMilliCPU is thousandths of a CPU in a shared pool.
	ResourcePrefixMilliCPU = "millicpu.stowage.dev/"
)

// NRIPlugin is the name under which the agent registers with a container runtime.
const NRIPlugin = "stowage"

// The values of [AnnotationNUMA].
const (
	NUMAPreferred = "preferred"
	NUMARequired  = "required"
	NUMANone      = "none"
)

// Pod annotations.
const (
	// AnnotationNUMA says whether each container's exclusive cores and cards are
	// to be on one NUMA node. It is "preferred" if absent.
	AnnotationNUMA = "stowage.dev/numa"
	// AnnotationRequiredPlugins is NRI's. The scheduler names [NRIPlugin] in it
	// with every grant, so that the runtime starts no container without the agent.
	AnnotationRequiredPlugins = "required-plugins.noderesource.dev"
	// AnnotationGPUModels lists the card models that the pod accepts, separated
	// by commas. A name matches, in any case, the model or a prefix of it that
	// ends at a dash.
	AnnotationGPUModels = "stowage.dev/gpu-models"
	// AnnotationGrant holds the pod's [Grant] as JSON. The scheduler writes it
	// together with the pod's node.
	AnnotationGrant = "stowage.dev/grant"
	// AnnotationPrefixEnv begins the annotations that carry values for a
	// container's variables. Like the grant, they are Stowage's to set.
	AnnotationPrefixEnv = "env.stowage.dev/"
	// AnnotationRetry is changed by the extender to make a scheduler try a waiting pod again.
	// On an Installation, a new value has an upgrade that was rolled back tried again.
	AnnotationRetry = "stowage.dev/retry"
)

// LabelManaged set to "true" on a namespace hands Stowage the pods there that
// ask for cards or CPU pools in another system's dialect.
const LabelManaged = "stowage.dev/managed"

// LabelImportedFrom marks the CPUProfiles of `stowage import`, so that those of an earlier import can be pruned.
const LabelImportedFrom = "stowage.dev/imported-from"

// Node labels.
const (
	// LabelManageGPUs set to "true" hands the node's cards to Stowage.
	LabelManageGPUs = "stowage.dev/manage-gpus"
	// LabelGPUModel is the model of the node's cards.
	LabelGPUModel = "stowage.dev/gpu-model"
	// LabelGPUPool is the pool that a GPUQuota knows the node by.
	LabelGPUPool = "stowage.dev/gpu-pool"
	// LabelNodeGroup is the group of like nodes that the node belongs to.
	LabelNodeGroup = "stowage.dev/node-group"
	// LabelSandboxNode set to "true" marks a node that the sandbox simulates.
	LabelSandboxNode = "sandbox.stowage.dev/simulated"
)

// Node annotations that `stowage node` keeps until it has finished, so that it can resume.
const (
	// AnnotationHandover is "adopt" or "release".
	AnnotationHandover = "stowage.dev/handover"
	// AnnotationHandoverCordoned says that the handover cordoned the node, and is to uncordon it.
	AnnotationHandoverCordoned = "stowage.dev/handover-cordoned"
)

// SandboxUnpullable ends the tag of an image that the sandbox's simulated nodes fail to pull.
const SandboxUnpullable = "-unpullable"

// Pod annotations that steer the sandbox's simulated nodes. Real nodes ignore them.
const (
	// AnnotationSandboxReady set to "false" keeps the pod from becoming ready.
	AnnotationSandboxReady = "sandbox.stowage.dev/ready"
	// AnnotationSandboxRunFor is a duration after which the pod succeeds,
	// unless its restart policy is Always.
	AnnotationSandboxRunFor = "sandbox.stowage.dev/run-for"
	// AnnotationSandboxExitCode, from 1 to 255, has the pod fail after that time
	// instead, if its restart policy is Never. Under any other it keeps running.
	AnnotationSandboxExitCode = "sandbox.stowage.dev/exit-code"
	// AnnotationSandboxStopAfter is how long the pod takes to stop once it is
	// deleted, up to its grace period.
	AnnotationSandboxStopAfter = "sandbox.stowage.dev/stop-after"
)
