package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionWithinLimits on a GPUQuota is false while the namespace holds more
// than the quota allows, as after it was lowered. No pod is evicted for that.
const ConditionWithinLimits = "WithinLimits"

// The reasons of ConditionWithinLimits.
const (
	ReasonWithinLimits = "WithinLimits"
	ReasonOverLimit    = "OverLimit"
)

// GPUQuota caps the cards that the pods of its namespace may hold. Where there
// are several, all of them hold.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=gpuquotas,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.summary`,description="Cards in use and allowed, by model"
// +kubebuilder:printcolumn:name="Pools",type=string,JSONPath=`.spec.gpuPools`
// +kubebuilder:printcolumn:name="Within-Limits",type=string,JSONPath=`.status.conditions[?(@.type=="WithinLimits")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GPUQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GPUQuotaSpec `json:"spec"`

	// +optional
	Status GPUQuotaStatus `json:"status,omitzero"`
}

// GPUQuotaSpec is what a namespace may hold. A share is charged the larger of
// its compute and memory fractions of a card.
type GPUQuotaSpec struct {
	// Limits all hold. A model that none of them covers is forbidden.
	// +optional
	// +listType=map
	// +listMapKey=model
	// +kubebuilder:validation:MaxItems=64
	Limits []GPULimit `json:"limits,omitempty"`

	// GPUPools lists the values of the node label stowage.dev/gpu-pool whose
	// cards may be used. Empty allows every node.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	GPUPools []string `json:"gpuPools,omitempty"`
}

// MaxQuotaEntries is the most limits, and the most pools, of one quota. The schema above repeats it.
const MaxQuotaEntries = 64

// GPULimit caps one model.
type GPULimit struct {
	// Model caps the sum of all models that it matches, in any case, whole or up
	// to a dash. "*" caps each unlisted model on its own.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^([*]|[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)$') && !self.matches('(?i)^(nvidia|tesla)(-|$)')",message="must be * or a model such as T4 or A100-SXM4: the product name without NVIDIA or Tesla, with dashes for spaces"
	Model string `json:"model"`

	// Cards is a number of cards, such as 3 or "2.5".
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self < 1000000000 : self.matches('^[0-9]{1,9}([.][0-9]{1,9})?[mk]?$')",message="must be a number of cards from 0 up, such as 3 or \"2.5\""
	Cards resource.Quantity `json:"cards"`
}

// GPUQuotaStatus is what the namespace's bound pods hold. It is for people:
// the scheduler counts for itself, pods in flight included.
type GPUQuotaStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Used has an entry for each listed model, and for each other model in use.
	// +optional
	// +listType=map
	// +listMapKey=model
	Used []GPUUse `json:"used,omitempty"`

	// Summary is Used on one line, as in "T4: 1.5/2.5".
	// +optional
	Summary string `json:"summary,omitempty"`

	// Conditions holds WithinLimits.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GPUUse is how much of one limit is used.
type GPUUse struct {
	// Model is that of a limit, or one in use that no limit lists.
	Model string `json:"model"`

	// Cards is rounded up to a thousandth.
	Cards resource.Quantity `json:"cards"`
}

// GPUQuotaList is a list of GPUQuota.
//
// +kubebuilder:object:root=true
type GPUQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GPUQuota `json:"items"`
}
