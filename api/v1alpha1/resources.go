package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources are those of one of Stowage's containers. Kubernetes' own type would
// let a quantity be stored that no client can decode, and so no list of the kind either.
type Resources struct {
	// Requests are set aside for the container.
	// +optional
	Requests Amounts `json:"requests,omitzero"`

	// Limits are the most that it may use.
	// +optional
	Limits Amounts `json:"limits,omitzero"`
}

// Amounts are requests or limits.
type Amounts struct {
	// CPU is an amount such as 2 or 500m.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?m?$')",message="must be an amount such as 2 or 500m"
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// Memory is an amount such as 512Mi.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')",message="must be an amount such as 512Mi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// EphemeralStorage is an amount such as 1Gi.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,15}([.][0-9]{1,3})?([mkMGT]|[KMGT]i)?$')",message="must be an amount such as 512Mi"
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}

// Requirements returns them for a container.
func (r *Resources) Requirements() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: r.Requests.list(), Limits: r.Limits.list()}
}

func (a Amounts) list() corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: a.CPU, corev1.ResourceMemory: a.Memory, corev1.ResourceEphemeralStorage: a.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = *amount
		}
	}
	return list
}
