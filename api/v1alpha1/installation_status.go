package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// InstallationPhase sums up an Installation. It is the reason of its Ready condition,
// unless the phase is Blocked or Unreachable, which have reasons of their own.
type InstallationPhase string

// The phases of an Installation.
const (
	// InstallationInstalling has not been healthy yet.
	InstallationInstalling InstallationPhase = "Installing"
	// InstallationRunning is healthy, and as its spec says.
	InstallationRunning InstallationPhase = "Running"
	// InstallationDegraded is as its spec says, with a part that is not ready.
	InstallationDegraded  InstallationPhase = "Degraded"
	InstallationUpgrading InstallationPhase = "Upgrading"
	// InstallationRollingBack returns to the last healthy release.
	InstallationRollingBack InstallationPhase = "RollingBack"
	// InstallationRolledBack stays on that release until the spec or [AnnotationRetry] changes.
	InstallationRolledBack InstallationPhase = "RolledBack"
	// InstallationFailed has passed its deadline with nothing to roll back to. It keeps trying.
	InstallationFailed InstallationPhase = "Failed"
	// InstallationBlocked needs a person; see the reasons below.
	InstallationBlocked     InstallationPhase = "Blocked"
	InstallationUnreachable InstallationPhase = "Unreachable"
	InstallationSuspended   InstallationPhase = "Suspended"
	// InstallationInUse has been deleted, and keeps Stowage running for its dependents.
	InstallationInUse    InstallationPhase = "InUse"
	InstallationRemoving InstallationPhase = "Removing"
)

// ConditionReachable is whether an Installation's cluster answers. Its
// [ConditionAvailable] is whether every component is ready, at whichever
// version, and its [ConditionReady] whether it is Running.
const ConditionReachable = "Reachable"

// Why an Installation is Blocked or Unreachable.
const (
	// ReasonBadKubeconfig is a Secret that is missing, or whose kubeconfig is refused.
	ReasonBadKubeconfig = "BadKubeconfig"
	// ReasonUnreachable is a cluster that does not answer, or not to these credentials.
	ReasonUnreachable = "Unreachable"
	// ReasonWrongNamespace is an Installation for this cluster outside the operator's namespace.
	ReasonWrongNamespace = "WrongNamespace"
	// ReasonClusterTooOld is a Kubernetes that Stowage does not run on.
	ReasonClusterTooOld = "ClusterTooOld"
	// ReasonNameTaken is an object that has one of Stowage's names, and is not this Installation's.
	ReasonNameTaken = "NameTaken"
	// ReasonRefused is a request that the cluster turns down.
	ReasonRefused = "Refused"
)

// InstallationStatus is what the operator has found, and its only memory.
type InstallationStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Installing, Running, Degraded, Upgrading, RollingBack, RolledBack,
	// Failed, Blocked, Unreachable, Suspended, InUse or Removing.
	// +optional
	Phase InstallationPhase `json:"phase,omitempty"`

	// ClusterUID is that of the target's kube-system. When the kubeconfig leads to another cluster, the rest is forgotten.
	// +optional
	ClusterUID types.UID `json:"clusterUID,omitempty"`

	// LostSince is when the operator began to fail to read the cluster.
	// +optional
	LostSince *metav1.Time `json:"lostSince,omitempty"`

	// LastHealthy is what a failed upgrade returns to. It is a copy from the spec, whose schema has checked it.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastHealthy *Release `json:"lastHealthy,omitempty"`

	// LastHealthyPods are that release's templates, by workload. A newer operator
	// may render others, with flags that the release's images do not know.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	LastHealthyPods map[string]corev1.PodTemplateSpec `json:"lastHealthyPods,omitempty"`

	// Attempt is the installation, upgrade or rollback that is under way.
	// +optional
	Attempt *Attempt `json:"attempt,omitempty"`

	// RolledBack is the upgrade that failed, for as long as the spec asks for it.
	// +optional
	RolledBack *FailedAttempt `json:"rolledBack,omitempty"`

	// Components counts the pods of each. The agent's on nodes that are not ready are left out.
	// +optional
	// +listType=map
	// +listMapKey=name
	Components []ComponentStatus `json:"components,omitempty"`

	// Dependents is what a deleted Installation waits for.
	// +optional
	Dependents *Dependents `json:"dependents,omitempty"`

	// RemovalBegun is set once it waits no longer. New dependents do not bring Stowage back.
	// +optional
	RemovalBegun bool `json:"removalBegun,omitempty"`

	// Conditions holds Reachable, Available and Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Attempt is the progress towards one release.
type Attempt struct {
	// ID is a hash of what is being rolled out.
	ID string `json:"id"`

	// StartTime is when the attempt began.
	StartTime metav1.Time `json:"startTime"`

	// Canary is the node whose agent goes first, until it has soaked.
	// +optional
	Canary string `json:"canary,omitempty"`

	// Excused are the nodes that were not ready beforehand, or whose agent was not. They do not fail the attempt.
	// +optional
	// +listType=atomic
	Excused []string `json:"excused,omitempty"`

	// Progress is the most new pods that have been ready at once.
	// +optional
	Progress int32 `json:"progress,omitempty"`

	// ProgressTime is when that was reached. The deadline runs from it.
	ProgressTime metav1.Time `json:"progressTime"`
}

// FailedAttempt is an upgrade that was given up.
type FailedAttempt struct {
	// ID is a hash of the release and of the annotation stowage.dev/retry.
	ID string `json:"id"`

	// Version is the one that failed.
	Version string `json:"version"`

	// Cause says why it was given up.
	Cause string `json:"cause"`
}

// ComponentStatus counts a component's pods. The agent's on nodes that are not ready are left out.
type ComponentStatus struct {
	// Name is the component's, such as scheduler.
	Name string `json:"name"`

	// Desired is how many pods it is to have.
	Desired int32 `json:"desired"`

	// Ready counts those that are ready.
	Ready int32 `json:"ready"`

	// Updated counts those of the template that is being rolled out.
	Updated int32 `json:"updated"`
}

// Dependents would stop working without Stowage.
type Dependents struct {
	// Pods hold a grant, or name Stowage's scheduler.
	// +optional
	Pods Sample `json:"pods,omitzero"`

	// Rollouts would no longer be run.
	// +optional
	Rollouts Sample `json:"rollouts,omitzero"`

	// Nodes have given Stowage their cards or CPUs, or are being handed over or drained by it.
	// +optional
	Nodes Sample `json:"nodes,omitzero"`
}

// Sample is a count, and the first few names.
type Sample struct {
	// Count is how many there are.
	Count int32 `json:"count"`

	// Names has the first few.
	// +listType=atomic
	Names []string `json:"names"`
}
