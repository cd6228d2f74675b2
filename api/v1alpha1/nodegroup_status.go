package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions of a NodeGroup, beside [ConditionReady], which says that the
// cloud has the group and answers. The message of a false one gives the cause.
const (
	// ConditionCanGrow says that waiting pods would be given a node.
	ConditionCanGrow = "CanGrow"
	// ConditionCanShrink says that an unneeded node would be removed.
	ConditionCanShrink = "CanShrink"
	// ConditionTemplateKnown says that all of a new node is known, its cards included.
	ConditionTemplateKnown = "TemplateKnown"
)

// The reasons of a NodeGroup's conditions, beside [ReasonWithinLimits]. While the
// cloud cannot be read they are CloudUnavailable, Unauthorized or NotFound.
const (
	// Of Ready.
	ReasonFound     = "Found"
	ReasonStillborn = "Stillborn"

	// Of TemplateKnown.
	ReasonFromNode        = "FromNode"
	ReasonFromMachineType = "FromMachineType"
	ReasonUnknown         = "Unknown"

	// Of CanGrow and CanShrink.
	ReasonAtLimit           = "AtLimit"
	ReasonBackedOff         = "BackedOff"
	ReasonShrinking         = "Shrinking"
	ReasonUnusable          = "Unusable"
	ReasonRemovalUnsafe     = "RemovalUnsafe"
	ReasonDisabled          = "Disabled"
	ReasonDryRun            = "DryRun"
	ReasonAnotherAutoscaler = "AnotherAutoscaler"
	ReasonClusterFrozen     = "ClusterFrozen"
	ReasonTooManyUnready    = "TooManyUnready"
)

// What the autoscaler puts on nodes.
const (
	// TaintUnneeded steers pods away from a node that could go. Its value is since when, in Unix seconds.
	TaintUnneeded = "stowage.dev/unneeded"
	// TaintRemoving closes a node that is being drained or removed. The key is
	// cluster-autoscaler's, because load balancers let go of a node that has it.
	TaintRemoving = "ToBeDeletedByClusterAutoscaler"
	// TaintRemovingValue tells Stowage's [TaintRemoving] from another autoscaler's.
	TaintRemovingValue = "stowage"
	// AnnotationFromTemplate lists the keys of the labels and taints that a new node got from its group's spec.
	AnnotationFromTemplate = "stowage.dev/from-template"
)

// NodeGroupStatus is the group as it stands, and how it can grow. It is also
// all that the autoscaler remembers: each step is written here before it is taken.
type NodeGroupStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Cloud is the group in the cloud. The autoscaler leaves a NodeGroup alone that it has not found there.
	// +optional
	Cloud *CloudGroup `json:"cloud,omitempty"`

	// Size counts the group's nodes, those on their way included.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Size int32 `json:"size"`

	// MinSize is the minimum in force: the spec's or the flags', within the cloud's limits.
	// +optional
	MinSize *int32 `json:"minSize,omitempty"`

	// MaxSize is the maximum in force, likewise.
	// +optional
	MaxSize *int32 `json:"maxSize,omitempty"`

	// HourlyPrice is the spec's, or else the cloud's.
	// +optional
	HourlyPrice string `json:"hourlyPrice,omitempty"`

	// Coming counts the nodes that were asked for and cannot take pods yet.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Coming int32 `json:"coming"`

	// Headroom is how many more nodes waiting pods would be given now.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Headroom int32 `json:"headroom"`

	// Template is what the scheduler would see of a new node.
	// +optional
	Template *ResolvedNode `json:"template,omitempty"`

	// Seen is the newest node that the group has had, without what the spec gave it.
	// +optional
	Seen *ResolvedNode `json:"seen,omitempty"`

	// Resize is the request that the cloud has not confirmed yet.
	// +optional
	Resize *GroupResize `json:"resize,omitempty"`

	// Orders accounts for the servers that have no node, oldest first.
	// +optional
	// +listType=atomic
	Orders []NodeOrder `json:"orders,omitempty"`

	// Surplus is set while the group has more nodes than servers.
	// +optional
	Surplus *NodeSurplus `json:"surplus,omitempty"`

	// Removals lists the nodes that are on their way out.
	// +optional
	// +listType=map
	// +listMapKey=node
	Removals []NodeRemoval `json:"removals,omitempty"`

	// Backoff is set for a while after the group has failed to grow.
	// +optional
	Backoff *GroupBackoff `json:"backoff,omitempty"`

	// Decisions lists the latest, oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Decisions []ScalingDecision `json:"decisions,omitempty"`

	// Conditions holds Ready, TemplateKnown, CanGrow and CanShrink.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CloudGroup is what a cloud knows a group by.
type CloudGroup struct {
	// ID differs between a group and a later one of the same name.
	ID string `json:"id"`

	// Name is as the cloud spells it, which the NodeGroup's own may not be able to.
	Name string `json:"name"`

	// MachineType is the name or id of its servers' flavor.
	// +optional
	MachineType string `json:"machineType,omitempty"`
}

// GroupResize is a request to the cloud. Its sizes are absolute, so sending it again does no harm.
type GroupResize struct {
	// From is the size that the group had.
	From int32 `json:"from"`

	// To is the size that is asked for.
	To int32 `json:"to"`

	// Remove names the servers that are to go.
	// +optional
	// +listType=atomic
	Remove []string `json:"remove,omitempty"`

	// Since is when the request was decided on.
	Since metav1.Time `json:"since"`

	// LastError is the answer to the last try, if that left the outcome open.
	// +optional
	LastError string `json:"lastError,omitempty"`
}

// NodeOrder is servers that were asked for together.
type NodeOrder struct {
	// Servers counts those that have yet to arrive.
	// +kubebuilder:validation:Minimum=1
	Servers int32 `json:"servers"`

	// Since is when they were ordered, or were found to have failed.
	Since metav1.Time `json:"since"`

	// Failed servers are no longer waited for.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// NodeSurplus keeps Nodes that have outlived their servers from being taken for servers that were bought later.
type NodeSurplus struct {
	// Until is when the newest Node was created that may be without a server.
	Until metav1.Time `json:"until"`

	// Servers is how many the Nodes that were created up to then have between them.
	Servers int32 `json:"servers"`
}

// NodeRemoval is a node on its way out.
type NodeRemoval struct {
	// Node is the node's name.
	Node string `json:"node"`

	// Instance is the id of the node's server.
	Instance string `json:"instance"`

	// Phase is Draining, which alone can be undone, then Requested of the cloud, then Confirmed by it.
	Phase RemovalPhase `json:"phase"`

	// Since is when the phase began.
	Since metav1.Time `json:"since"`
}

// RemovalPhase is how far a removal has come.
//
// +kubebuilder:validation:Enum=Draining;Requested;Confirmed
type RemovalPhase string

// The phases of a removal. Only the first can be undone.
const (
	RemovalDraining  RemovalPhase = "Draining"
	RemovalRequested RemovalPhase = "Requested"
	RemovalConfirmed RemovalPhase = "Confirmed"
)

// GroupBackoff keeps a group that has failed from being tried again at once.
type GroupBackoff struct {
	// Failures counts those since the group last went long without one.
	Failures int32 `json:"failures"`

	// Since is when it last failed.
	Since metav1.Time `json:"since"`

	// Until is when it may be tried again.
	Until metav1.Time `json:"until"`

	// Message gives the cause.
	Message string `json:"message"`
}

// ScalingDecision is something that the autoscaler did to a group, or that came of it.
type ScalingDecision struct {
	// Time is when it happened.
	Time metav1.Time `json:"time"`

	// Action is also the reason of its event: ScaleUp, ScaleUpFailed, Drain, DrainCancelled,
	// ScaleDown, ScaleDownFailed, CleanUp, CleanUpFailed or DryRun.
	Action ScalingAction `json:"action"`

	// Message says what was done, and for what.
	Message string `json:"message"`
}

// ScalingAction is the kind of a decision, and the reason of its event.
type ScalingAction string

// The actions.
const (
	ActionScaleUp         ScalingAction = "ScaleUp"
	ActionScaleUpFailed   ScalingAction = "ScaleUpFailed"
	ActionDrain           ScalingAction = "Drain"
	ActionScaleDown       ScalingAction = "ScaleDown"
	ActionScaleDownFailed ScalingAction = "ScaleDownFailed"
	// ActionDrainCancelled is for a node that turned out to be needed.
	ActionDrainCancelled ScalingAction = "DrainCancelled"
	// ActionCleanUp removes servers that never became nodes.
	ActionCleanUp       ScalingAction = "CleanUp"
	ActionCleanUpFailed ScalingAction = "CleanUpFailed"
	// ActionDryRun is what would have been done.
	ActionDryRun ScalingAction = "DryRun"
)

// ResolvedNode is a node that does not exist yet, with its inventory.
type ResolvedNode struct {
	// Labels are the node's, but for its hostname.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Taints are those that last.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`

	// Capacity is the whole machine, which the cluster's limits count. If absent, they count Allocatable.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`

	// Allocatable is what pods can have. In a template, the DaemonSets have had theirs.
	Allocatable corev1.ResourceList `json:"allocatable"`

	// GPUs are its cards. Their UUIDs are made up.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	GPUs []GPU `json:"gpus,omitempty"`

	// CPUTopology lists its CPUs, by NUMA node.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	CPUTopology []NUMACores `json:"cpuTopology,omitempty"`

	// CPUPools are those that today's CPUProfiles would give it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	CPUPools []ResolvedPool `json:"cpuPools,omitempty"`
}
