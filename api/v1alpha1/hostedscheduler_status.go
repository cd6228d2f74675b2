package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionAccepted is whether a HostedScheduler's Deployment is as the spec says.
// While it is false, whatever ran before is left as it is. Its reasons are those
// below, [ReasonInvalidSpec], [ReasonBadKubeconfig], [ReasonUnreachable],
// [ReasonClusterTooOld], [ReasonNameTaken] and [ReasonRefused].
const ConditionAccepted = "Accepted"

// Reasons of [ConditionAccepted].
const (
	ReasonAccepted = "Accepted"
	// ReasonBadConfiguration is a configuration, policy or feature gate that the scheduler would not start with.
	ReasonBadConfiguration = "BadConfiguration"
	// ReasonTenantNotPrepared is a tenant in which the scheduler lacks a right, or Stowage's resources.
	ReasonTenantNotPrepared = "TenantNotPrepared"
)

// Reasons of a HostedScheduler's [ConditionReady], beside those of [ConditionAccepted],
// [ReasonProgressing] and [ReasonDeadlineExceeded].
const (
	ReasonRunning      = "Running"
	ReasonScaledToZero = "ScaledToZero"
	// ReasonPodsRefused is a Deployment that may not create its pods.
	ReasonPodsRefused = "PodsRefused"
)

// HostedSchedulerStatus is what runs, which after a refusal is not what the spec says.
type HostedSchedulerStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Profile is a profile's name, Configuration or Policy.
	// +optional
	Profile string `json:"profile,omitempty"`

	// SchedulerNames are those whose pods it places.
	// +optional
	// +listType=atomic
	SchedulerNames []string `json:"schedulerNames,omitempty"`

	// Lease is in the tenant, as NAMESPACE/NAME.
	// +optional
	Lease string `json:"lease,omitempty"`

	// Notes say what of the configuration or policy was replaced or left out.
	// +optional
	// +listType=atomic
	Notes []string `json:"notes,omitempty"`

	// Tenant is what the Deployment was made for. It stands in while the tenant does not answer.
	// +optional
	Tenant *Tenant `json:"tenant,omitempty"`

	// Replicas counts the Deployment's pods.
	// +optional
	Replicas int32 `json:"replicas"`

	// ReadyReplicas counts those of them that are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// UpdatedReplicas counts those of its present template.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// Selector is the pods' selector as text, for the scale subresource.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Conditions holds Accepted, Reachable, Available and Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Tenant is what a cluster has told of itself.
type Tenant struct {
	// Version is its Kubernetes, such as 1.34.
	Version string `json:"version"`

	// User is whom it takes the kubeconfig for.
	User string `json:"user"`

	// KubeconfigHash tells which kubeconfig that was.
	KubeconfigHash string `json:"kubeconfigHash"`
}
