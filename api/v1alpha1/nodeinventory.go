package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ConditionReady on a NodeInventory says that the node's hardware has been discovered.
const ConditionReady = "Ready"

// What the agent finds out about a node that has opted in. The message of a false one gives the fix.
const (
	// ConditionFailsClosed says that the runtime has the agent as a plugin, and
	// would start no container with a grant without it.
	ConditionFailsClosed = "FailsClosed"
	// ConditionUncontested says that no device plugin hands out the cards or the
	// pools that Stowage manages, and that the kubelet's static CPU manager does not either.
	ConditionUncontested = "Uncontested"
	// ConditionCDIVisible says that the runtime looks for CDI specs where the agent writes the cards'.
	ConditionCDIVisible = "CDIVisible"
)

// NodeInventory lists the hardware of the node of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Model",type=string,JSONPath=`.status.gpus[0].model`,description="The first card's model"
// +kubebuilder:printcolumn:name="Memory-MiB",type=integer,JSONPath=`.status.gpus[0].memoryMiB`,description="The first card's memory"
// +kubebuilder:printcolumn:name="CPU-Profile",type=string,JSONPath=`.status.cpuProfile`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeInventory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status NodeInventoryStatus `json:"status,omitzero"`
}

// NodeInventoryStatus is what was found on a node. It says nothing of what is
// in use; the pods' grants do. The agent writes it, except for the pools and
// their conditions, which the controller works out.
type NodeInventoryStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// GPUs lists the node's cards.
	// +optional
	// +listType=map
	// +listMapKey=uuid
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.index == a.index))",message="each card must have its own index"
	GPUs []GPU `json:"gpus,omitempty"`

	// CPUTopology lists the online CPUs, by NUMA node.
	// +optional
	// +listType=map
	// +listMapKey=numaNode
	// +kubebuilder:validation:MaxItems=1024
	CPUTopology []NUMACores `json:"cpuTopology,omitempty"`

	// CPUProfile names the profile that CPUPools came from.
	// +optional
	CPUProfile string `json:"cpuProfile,omitempty"`

	// CPUPools is the last good layout. It is empty if Stowage does not manage the node's CPUs.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	CPUPools []ResolvedPool `json:"cpuPools,omitempty"`

	// Overruns lists the containers that have stayed over their grants.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Overruns []Overrun `json:"overruns,omitempty"`

	// Conditions holds Ready, FailsClosed, Uncontested, CDIVisible, PoolsApplied and AllocatableMatches.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GPU is one card.
type GPU struct {
	// UUID identifies the card in grants.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	UUID string `json:"uuid"`

	// Index is the card's number on the node.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Index int32 `json:"index"`

	// Model is the product name without NVIDIA or Tesla, with dashes for spaces.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Model string `json:"model"`

	// MemoryMiB is the card's memory.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=67108864
	MemoryMiB int64 `json:"memoryMiB"`

	// NUMANode is the NUMA node that the card is attached to, if that is known.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	NUMANode *int32 `json:"numaNode,omitempty"`

	// Healthy is false for a card that must take no new pods.
	Healthy bool `json:"healthy"`

	// MIG is true for a card in MIG mode, which Stowage leaves alone.
	// +optional
	MIG bool `json:"mig,omitempty"`
}

// OverrunResource is what a container uses too much of.
//
// +kubebuilder:validation:Enum=memory;compute
type OverrunResource string

// The parts of a card.
const (
	OverrunMemory  OverrunResource = "memory"
	OverrunCompute OverrunResource = "compute"
)

// Overrun is a container that has used more of a card than it was granted, for longer than its agent allows.
type Overrun struct {
	// Namespace is the pod's.
	Namespace string `json:"namespace"`

	// Pod is the pod's name.
	Pod string `json:"pod"`

	// PodUID tells it from a later pod of that name.
	PodUID types.UID `json:"podUID"`

	// Container is the container's name.
	Container string `json:"container"`

	// UUID is the card's.
	UUID string `json:"uuid"`

	// Resource is what it uses too much of.
	Resource OverrunResource `json:"resource"`

	// Granted is in MiB for memory, and in percent for compute.
	Granted int64 `json:"granted"`

	// Used is in the same unit, and is from when the overrun was reported. The agent's metrics have the present use.
	Used int64 `json:"used"`

	// Since is when the container went over.
	Since metav1.Time `json:"since"`
}

// NUMACores is the physical cores of one NUMA node.
type NUMACores struct {
	// NUMANode is the node's number, as Linux has it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	NUMANode int32 `json:"numaNode"`

	// Cores has a Linux CPU list of the threads of each core, such as "0,32".
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8192
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Pattern=`^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$`
	Cores []string `json:"cores"`
}

// ResolvedPool is a profile's pool on one node.
type ResolvedPool struct {
	// Name is the pool's in its profile.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Type says how its CPUs are handed out.
	Type CPUPoolType `json:"type"`

	// CPUs lists where the pool's containers may run; the idle siblings of an
	// exclusive pool are left out. A CPU that a grant holds is its pod's alone,
	// whichever pool lists it now.
	// +kubebuilder:validation:Pattern=`^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$`
	// +kubebuilder:validation:MaxLength=32768
	CPUs string `json:"cpus"`

	// Aliases are other names that pods may ask for the pool by.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	Aliases []string `json:"aliases,omitempty"`
}

// HasName reports whether name is the pool's, or one of its aliases.
func (p *ResolvedPool) HasName(name string) bool {
	return p.Name == name || slices.Contains(p.Aliases, name)
}

// The most that a node, and so a container, can have. The schema above repeats them.
const (
	MaxGPUs         = 128
	MaxGPUMemoryMiB = 64 << 20
)

// MaxOverruns is the most that an inventory lists. The schema above repeats it.
const MaxOverruns = 256

// NodeInventoryList is a list of NodeInventory.
//
// +kubebuilder:object:root=true
type NodeInventoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeInventory `json:"items"`
}
