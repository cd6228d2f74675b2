package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeGroup is a set of like nodes that can grow. The autoscaler says in
// the status what a new node would be like and how many more there can be; a
// Rollout then waits for a node rather than take down an old pod.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.status.minSize`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.status.maxSize`
// +kubebuilder:printcolumn:name="Headroom",type=integer,JSONPath=`.status.headroom`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.status.hourlyPrice`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Growth",type=string,JSONPath=`.status.conditions[?(@.type=="CanGrow")].message`,description="Whether waiting pods would be given a node, or why not",priority=1
type NodeGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec NodeGroupSpec `json:"spec,omitzero"`

	// +optional
	Status NodeGroupStatus `json:"status,omitzero"`
}

// NodeGroupSpec holds what the cloud cannot tell.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize",message="minSize is above maxSize"
type NodeGroupSpec struct {
	// MinSize is the fewest nodes, and the group is grown to it. It replaces the
	// minimum of the autoscaler's flags, within the cloud's own limits.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	MinSize *int32 `json:"minSize,omitempty"`

	// MaxSize is the most nodes. It replaces the maximum of the autoscaler's
	// flags, within the cloud's own limits.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	MaxSize *int32 `json:"maxSize,omitempty"`

	// HourlyPrice is that of one node, in any currency that all groups share.
	// +optional
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,9}([.][0-9]{1,9})?$')",message="must be a decimal number in quotes, such as \"1.20\""
	HourlyPrice string `json:"hourlyPrice,omitempty"`

	// Template describes the group's nodes.
	// +optional
	Template NodeTemplate `json:"template,omitzero"`
}

// NodeTemplate describes a group's nodes.
type NodeTemplate struct {
	// GPUs are the cards of a node, where the cloud's machine type does not tell them.
	// +optional
	GPUs *TemplateGPUs `json:"gpus,omitempty"`

	// Labels are put on each new node, once.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Taints are put on each new node, once.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// TemplateGPUs is the cards of one node.
type TemplateGPUs struct {
	// Count is how many cards a node has. 0 says that its devices are not cards.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=128
	Count int32 `json:"count"`

	// Model is the product name without NVIDIA or Tesla, with dashes for spaces.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Model string `json:"model,omitempty"`

	// Memory is that of each card, such as 16Gi.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')",message="must be an amount such as 16Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// NodeGroupList is a list of NodeGroup.
//
// +kubebuilder:object:root=true
type NodeGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeGroup `json:"items"`
}
