package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionApplied is true on a NodeInventory whose pools are those of the one
// CPUProfile that selects its node, and on a profile when that holds for all its
// nodes. While it is false, a node keeps its last good pools.
const ConditionApplied = "PoolsApplied"

// The reasons of ConditionApplied.
const (
	ReasonApplied = "Applied"
	// ReasonNoNodes is on a profile that selects no node.
	ReasonNoNodes = "NoNodes"
	// ReasonInvalid is a selector or a CPU list that cannot be read.
	ReasonInvalid = "Invalid"
	// ReasonConflict is a node that several profiles select.
	ReasonConflict = "Conflict"
	// ReasonOverlap is a CPU, or the sibling of an exclusive one, in two pools.
	ReasonOverlap = "Overlap"
	// ReasonMissingCPUs is a node that lacks a listed CPU, or has too few cores.
	ReasonMissingCPUs = "MissingCPUs"
	// ReasonEmptyDefault is a node whose other pools leave no CPU for the default one.
	ReasonEmptyDefault = "EmptyDefaultPool"
	// ReasonCoresInUse is a default or shared pool all of whose CPUs are still granted to pods.
	ReasonCoresInUse = "CoresInUse"
	// ReasonNoTopology is a node whose agent has not reported its CPUs.
	ReasonNoTopology = "NoTopology"
)

// ConditionAllocatableMatches is on a NodeInventory with pools, and on their
// CPUProfile. It is false while the kubelet offers more ordinary CPU than the
// default pool has, or clearly less. The message gives the value to set.
const ConditionAllocatableMatches = "AllocatableMatches"

// The reasons of ConditionAllocatableMatches.
const (
	ReasonMatches = "Matches"
	ReasonDiffers = "Differs"
)

// CPUProfile divides the CPUs of the nodes that it selects into pools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`,description="Nodes that the profile selects"
// +kubebuilder:printcolumn:name="Applied",type=integer,JSONPath=`.status.appliedNodes`,description="Nodes that have its present pools"
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="PoolsApplied")].reason`
// +kubebuilder:printcolumn:name="Allocatable",type=string,JSONPath=`.status.conditions[?(@.type=="AllocatableMatches")].reason`,description="Whether the kubelets offer the default pool"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CPUProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CPUProfileSpec `json:"spec"`

	// +optional
	Status CPUProfileStatus `json:"status,omitzero"`
}

// CPUProfileSpec says which nodes get which pools.
type CPUProfileSpec struct {
	// NodeSelector chooses the nodes; {} is all of them. A node may have one profile.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`

	// Pools do not overlap. A CPU that is in none stays idle.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.exists_one(p, p.type == 'Default')",message="exactly one pool must have type Default; without cpus or cores it takes what the others leave"
	// +kubebuilder:validation:XValidation:rule="self.all(p, !has(p.aliases) || p.aliases.all(a, self.all(q, q.name != a && (q.name == p.name || !has(q.aliases) || !(a in q.aliases)))))",message="an alias must not be a pool's name, or another pool's alias"
	Pools []CPUPool `json:"pools"`
}

// The most pools of a profile, aliases of a pool and CPUs of a node. The schemas repeat them.
const (
	MaxCPUPools    = 16
	MaxPoolAliases = 8
	MaxCPUs        = 8192
)

// CPUPoolType says how a pool's CPUs are handed out.
//
// +kubebuilder:validation:Enum=Default;Shared;Exclusive
type CPUPoolType string

const (
	// PoolDefault runs every container that asks for no pool.
	PoolDefault CPUPoolType = "Default"
	// PoolShared is asked for in thousandths of a CPU. Its containers run on all of it.
	PoolShared CPUPoolType = "Shared"
	// PoolExclusive is asked for in whole physical cores.
	PoolExclusive CPUPoolType = "Exclusive"
)

// SMTPolicy says which threads of an exclusive core a container runs on.
//
// +kubebuilder:validation:Enum=OneThread;AllThreads
type SMTPolicy string

const (
	// SMTOneThread runs on one thread, and keeps its siblings idle.
	SMTOneThread SMTPolicy = "OneThread"
	// SMTAllThreads runs on all of them.
	SMTAllThreads SMTPolicy = "AllThreads"
)

// CPUPool is a pool as a profile describes it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.cpus) && has(self.cores))",message="give cpus or cores, not both"
// +kubebuilder:validation:XValidation:rule="self.type == 'Default' || has(self.cpus) || has(self.cores)",message="give cpus or cores; only the Default pool may take what is left"
// +kubebuilder:validation:XValidation:rule="self.type == 'Exclusive' || !has(self.smt)",message="smt is for Exclusive pools only"
type CPUPool struct {
	// Name is what pods ask for, as in cores.stowage.dev/<name>.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// Type says how the CPUs are handed out. Default runs every container that asks for no
	// pool, Shared is asked for in thousandths of a CPU, and Exclusive in whole cores.
	Type CPUPoolType `json:"type"`

	// CPUs is a Linux CPU list, such as "4-7,10". An exclusive pool takes the
	// whole core of each CPU that it lists.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$')",message="must be a list of CPUs from 0 to 9999 without spaces, such as 4-7,10"
	CPUs string `json:"cpus,omitempty"`

	// Cores, in place of CPUs, is a number of physical cores. They are spread
	// evenly over the NUMA nodes.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8192
	Cores int32 `json:"cores,omitempty"`

	// SMT says which threads of an exclusive core a container runs on: OneThread,
	// the default, which keeps the siblings idle, or AllThreads.
	// +optional
	SMT SMTPolicy `json:"smt,omitempty"`

	// Aliases are other names that pods may ask for the pool by.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Aliases []string `json:"aliases,omitempty"`
}

// CPUProfileStatus sums up the NodeInventories of the profile's nodes.
type CPUProfileStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Nodes is how many nodes the profile selects.
	// +optional
	Nodes int32 `json:"nodes"`

	// AppliedNodes is how many of them have the pools of this generation.
	// +optional
	AppliedNodes int32 `json:"appliedNodes"`

	// Conditions holds PoolsApplied and AllocatableMatches.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CPUProfileList is a list of CPUProfile.
//
// +kubebuilder:object:root=true
type CPUProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CPUProfile `json:"items"`
}
