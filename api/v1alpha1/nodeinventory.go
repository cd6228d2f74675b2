package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady on a NodeInventory says that the node's hardware has been discovered.
const ConditionReady = "Ready"

// NodeInventory lists the hardware of the node of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Model",type=string,JSONPath=`.status.gpus[0].model`,description="The first card's model"
// +kubebuilder:printcolumn:name="Memory-MiB",type=integer,JSONPath=`.status.gpus[0].memoryMiB`,description="The first card's memory"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeInventory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status NodeInventoryStatus `json:"status,omitzero"`
}

// NodeInventoryStatus is what was found on a node. It says nothing of what is
// in use; the pods' grants do.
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

	// Conditions holds Ready.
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
	NUMANode *int32 `json:"numaNode,omitempty"`

	// Healthy is false for a card that must take no new pods.
	Healthy bool `json:"healthy"`
}

// The most that a node, and so a container, can have. The schema above repeats them.
const (
	MaxGPUs         = 128
	MaxGPUMemoryMiB = 64 << 20
)

// NodeInventoryList is a list of NodeInventory.
//
// +kubebuilder:object:root=true
type NodeInventoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeInventory `json:"items"`
}
