package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutPhase sums up a Rollout in one word.
//
// +kubebuilder:validation:Enum=Deploying;Running;Updating;Paused;Blocked;Failed
type RolloutPhase string

// The phases.
const (
	// PhaseDeploying lasts until all pods have been available once.
	PhaseDeploying RolloutPhase = "Deploying"
	// PhaseRunning says that no update is under way. Pods may be starting, after scaling.
	PhaseRunning RolloutPhase = "Running"
	// PhaseUpdating says that pods are being replaced or resized, also on the way back after a cancel.
	PhaseUpdating RolloutPhase = "Updating"
	// PhasePaused says that an update waits for a resume.
	PhasePaused RolloutPhase = "Paused"
	// PhaseBlocked says that a pod cannot be had. The Rollout goes on by itself once it can.
	PhaseBlocked RolloutPhase = "Blocked"
	// PhaseFailed says that the spec or the pods need mending.
	PhaseFailed RolloutPhase = "Failed"
)

// The conditions of a Rollout, beside [ConditionReady], which says that all its
// pods are available and of the template in its spec. Ready and Stalled have
// the same reason.
const (
	// ConditionAvailable says that no more pods are unavailable than the strategy allows.
	ConditionAvailable = "Available"
	// ConditionStalled says that waiting is not enough: the Rollout is Blocked
	// or Failed, or its update has passed the deadline or was rolled back.
	ConditionStalled = "Stalled"
)

// Reasons for a Rollout that is well, or was told to wait.
const (
	ReasonComplete    = "Complete"
	ReasonProgressing = "Progressing"
	ReasonNodeComing  = "NodeComing"
	ReasonResizing    = "Resizing"
	// ReasonPaused is spec.paused.
	ReasonPaused = "Paused"
	// ReasonAwaitingResume is the end of a manual step.
	ReasonAwaitingResume = "AwaitingResume"
	// ReasonCancelled holds on the way back and afterwards, until the template changes.
	ReasonCancelled = "Cancelled"
)

// Reasons for a Rollout that is stalled.
const (
	// ReasonNoRoom is a pod that fits no node, or no GPUQuota.
	ReasonNoRoom = "NoRoom"
	// ReasonPodRefused is a pod that admission, or a ResourceQuota, does not let in.
	ReasonPodRefused = "PodRefused"
	// ReasonNoBudget is a strategy that allows neither one pod more nor one fewer.
	ReasonNoBudget = "NoBudget"
	// ReasonResizeRefused is a pod that keeps its size, under [ResizeInPlace].
	ReasonResizeRefused    = "ResizeRefused"
	ReasonDeadlineExceeded = "ProgressDeadlineExceeded"
	// ReasonRolledBack holds on the way back and afterwards, until the template changes.
	ReasonRolledBack = "RolledBack"
	// ReasonPodsFailed is a pod that has failed, and that spec.restart does not replace.
	ReasonPodsFailed  = "PodsFailed"
	ReasonInvalidSpec = "InvalidSpec"
)

// The reasons of ConditionAvailable.
const (
	ReasonEnoughPods = "EnoughPods"
	ReasonTooFewPods = "TooFewPods"
)

// RolloutStatus is what the controller has seen, and what it has been told
// that must not change the spec: a cancel, and the approval of steps.
// Revisions are named as their ControllerRevisions are.
type RolloutStatus struct {
	// ObservedGeneration is the generation that this status was written for.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase sums up the Rollout in one word.
	// +optional
	Phase RolloutPhase `json:"phase,omitempty"`

	// Message says what is happening and, if nothing is, the way out.
	// +optional
	Message string `json:"message,omitempty"`

	// NeededStrategy is the change to spec.strategy that would let a Blocked Rollout go on, if any would.
	// +optional
	NeededStrategy *StrategyChange `json:"neededStrategy,omitempty"`

	// Replicas counts the pods that have not ended and are not being deleted.
	// +optional
	Replicas int32 `json:"replicas"`

	// ReadyReplicas counts those of them that are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// AvailableReplicas counts those that have been ready for minReadySeconds.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`

	// UpdatedReplicas counts those of UpdateRevision.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// Selector is the pods' selector as text, for the scale subresource.
	// +optional
	Selector string `json:"selector,omitempty"`

	// CurrentRevision is the last one that was rolled out in full, or else the first.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`

	// UpdateRevision is that of the template in the spec.
	// +optional
	UpdateRevision string `json:"updateRevision,omitempty"`

	// CancelledRevision, while it equals UpdateRevision, sends the pods back to CurrentRevision.
	// +optional
	CancelledRevision string `json:"cancelledRevision,omitempty"`

	// RolledBack says that it was the deadline that cancelled it.
	// +optional
	RolledBack bool `json:"rolledBack,omitempty"`

	// Steps is set during an update that is manual, has a step interval, or is paused.
	// +optional
	Steps *RolloutSteps `json:"steps,omitempty"`

	// Progress is what the deadline is measured against.
	// +optional
	Progress RolloutProgress `json:"progress,omitzero"`

	// Revisions lists the current one, the update, and any other that has pods, oldest first.
	// +optional
	// +listType=map
	// +listMapKey=name
	Revisions []RevisionStatus `json:"revisions,omitempty"`

	// Adoption is there once an adoption has begun. A Rollout adopts only once.
	// +optional
	Adoption *AdoptionStatus `json:"adoption,omitempty"`

	// Conditions holds Ready, Available and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Cancelled reports whether the template in the spec has been set aside.
func (s *RolloutStatus) Cancelled() bool {
	return s.CancelledRevision != "" && s.CancelledRevision == s.UpdateRevision
}

// Target is the revision that the pods are being brought to.
func (s *RolloutStatus) Target() string {
	if s.Cancelled() {
		return s.CurrentRevision
	}
	return s.UpdateRevision
}

// StrategyChange is a merge patch for a RolloutStrategy.
type StrategyChange struct {
	// Order is the value for spec.strategy.order, if that has to change.
	// +optional
	Order Order `json:"order,omitempty"`

	// MaxUnavailable is the value for spec.strategy.maxUnavailable, if that has to change.
	// +optional
	MaxUnavailable int32 `json:"maxUnavailable,omitempty"`

	// Resize is the value for spec.strategy.resize, if that has to change.
	// +optional
	Resize ResizePolicy `json:"resize,omitempty"`
}

// RolloutSteps is how far an update may go for now.
type RolloutSteps struct {
	// Started counts the steps that have begun.
	// +optional
	Started int32 `json:"started"`

	// Approved is the last step after which the update was resumed. A manual
	// update begins its next step once this equals Started.
	// +optional
	Approved int32 `json:"approved"`

	// UpdatedReplicas is the number of updated pods at the end of the latest step.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// CompletedAt is when the latest step ended, if it has.
	// +optional
	CompletedAt *metav1.MicroTime `json:"completedAt,omitempty"`
}

// RolloutProgress is what the deadline is measured against.
type RolloutProgress struct {
	// Revision is the one that the Rollout was last heading for.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Replicas is the number of pods that it was last heading for.
	// +optional
	Replicas int32 `json:"replicas"`

	// Available is the most pods of that revision that have been available.
	// +optional
	Available int32 `json:"available"`

	// Since is when the deadline began to run. It is absent while it does not.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// DeadlineExceeded halts the update until a resume clears it.
	// +optional
	DeadlineExceeded bool `json:"deadlineExceeded,omitempty"`

	// Deployed says that all pods have been available once.
	// +optional
	Deployed bool `json:"deployed,omitempty"`
}

// RevisionStatus counts the pods of one revision.
type RevisionStatus struct {
	// Name is that of its ControllerRevision.
	Name string `json:"name"`

	// Number orders the revisions, as `stowage rollout history` does.
	Number int64 `json:"number"`

	// Replicas counts its pods that have not ended and are not being deleted.
	Replicas int32 `json:"replicas"`

	// ReadyReplicas counts those of them that are ready.
	ReadyReplicas int32 `json:"readyReplicas"`
}

// LabelRevision on a Rollout's pod names its ControllerRevision.
const LabelRevision = "stowage.dev/revision"

// LabelRollout on a ControllerRevision has the UID of its Rollout.
const LabelRollout = "stowage.dev/rollout"

// GateRoom is the scheduling gate of a pod for which room is being made.
const GateRoom = "stowage.dev/room"

// Annotations that the controller keeps on a Rollout's pods.
const (
	// AnnotationInstance numbers the pods of a revision from 0. A replacement takes the lowest free number.
	AnnotationInstance = "stowage.dev/instance"
	// AnnotationRestarts counts the pods that ended by themselves in this one's place.
	AnnotationRestarts = "stowage.dev/restarts"
	// AnnotationRoomOn names the node where room is held for the pod. The
	// scheduler keeps its nomination there through failed attempts.
	AnnotationRoomOn = "stowage.dev/room-on"
	// AnnotationReplaces lists, by UID and with commas, the pods whose room that is.
	AnnotationReplaces = "stowage.dev/replaces"
	// AnnotationResizingTo names the revision that the pod is being resized to.
	AnnotationResizingTo = "stowage.dev/resizing-to"
	// AnnotationResizedAt is when its last resize ended, as RFC 3339.
	AnnotationResizedAt = "stowage.dev/resized-at"
	// AnnotationResizeRefused is why a resize was given up.
	AnnotationResizeRefused = "stowage.dev/resize-refused"
)
