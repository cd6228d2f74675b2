package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// AnnotationRelease on a Rollout has the controller hand its pods to a new
// Deployment of that name, and then delete the Rollout. Removing it before the
// Deployment is there takes the pods back.
const AnnotationRelease = "stowage.dev/release-to"

// AnnotationOwnsPullSecrets on a Rollout says that the Secrets with which its pods
// pull are deleted with it. It is not released while it says so.
const AnnotationOwnsPullSecrets = "stowage.dev/owns-pull-secrets"

// AnnotationAdoptedFrom on a ControllerRevision is the controller's record of
// the workload that the template came from, and of how to tell its pods.
const AnnotationAdoptedFrom = "stowage.dev/adopted-from"

// Reasons for a Rollout whose pods are changing hands.
const (
	ReasonAdopting  = "Adopting"
	ReasonReleasing = "Releasing"
	// ReasonCannotAdopt and ReasonCannotRelease come with ConditionStalled.
	ReasonCannotAdopt   = "CannotAdopt"
	ReasonCannotRelease = "CannotRelease"
)

// WorkloadKind is a kind that can be adopted.
//
// +kubebuilder:validation:Enum=Deployment;ReplicaSet
type WorkloadKind string

// The kinds.
const (
	KindDeployment WorkloadKind = "Deployment"
	KindReplicaSet WorkloadKind = "ReplicaSet"
)

// Workload names a Deployment or a ReplicaSet.
type Workload struct {
	// Kind is Deployment or ReplicaSet.
	// +optional
	// +kubebuilder:default=Deployment
	Kind WorkloadKind `json:"kind,omitempty"`

	// Name is the workload's, in the Rollout's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

func (w Workload) String() string { return string(w.Kind) + " " + w.Name }

// AdoptionStatus is there once an adoption has begun. A Rollout adopts only once.
type AdoptionStatus struct {
	Workload `json:",inline"`

	// UID is the workload's. It is absent if there was none, and the Rollout started from its template.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// Complete says that all its pods are the Rollout's.
	// +optional
	Complete bool `json:"complete,omitempty"`
}
