package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout keeps a number of pods running from a template, and replaces them
// when the template changes. Unlike a Deployment, it first asks whether the new
// pod fits.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sro,categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutSpec `json:"spec"`

	// Status is there from the start, or Helm and Flux would take a new Rollout for a ready one.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status RolloutStatus `json:"status,omitzero"`

	// Unreadable is why the stored object could not be decoded. Spec is then empty.
	Unreadable string `json:"-"`
}

// RolloutSpec is the pods that should run, and how to get there.
//
// +kubebuilder:validation:XValidation:rule="has(self.adopt) || has(self.selector) && has(self.template)",message="give selector and template, or adopt a Deployment that has them"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.selector) || has(self.selector) && self.selector == oldSelf.selector",message="selector cannot change; create another Rollout"
type RolloutSpec struct {
	// Replicas is the number of pods. If it is left out, the controller fills
	// in that of the adopted workload, or the number last in force, or 1.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	Replicas *int32 `json:"replicas,omitempty"`

	// Selector must match the template's labels. It may be left out when adopting.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Template is a pod template. It may be left out when adopting. The pods'
	// schedulerName is always Stowage's, and their restartPolicy follows restart.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *corev1.PodTemplateSpec `json:"template,omitempty"`

	// Adopt names a workload of this namespace whose pods are taken over as they
	// run. The workload itself is deleted.
	// +optional
	Adopt *Workload `json:"adopt,omitempty"`

	// Paused stops an update once the pods in flight are replaced. Scaling,
	// cancelling and the replacement of lost pods go on.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// MinReadySeconds is how long a pod must have been ready to count as available.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// RevisionHistoryLimit is how many revisions that are out of use are kept for undo.
	// +optional
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Strategy is how old pods give way to new ones.
	// +optional
	// +kubebuilder:default={}
	Strategy RolloutStrategy `json:"strategy,omitzero"`

	// Restart is what becomes of a pod that ends by itself. One that is evicted or
	// deleted is replaced under every policy.
	// +optional
	// +kubebuilder:default={}
	Restart Restart `json:"restart,omitzero"`
}

// MaxReplicas is the most pods of one Rollout. The schema above repeats it.
const MaxReplicas = 100_000

// RolloutStrategy is how old pods give way to new ones.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.maxSurge) && string(self.maxSurge) in ['0', '0%'] && has(self.maxUnavailable) && string(self.maxUnavailable) in ['0', '0%'])",message="maxSurge and maxUnavailable are both 0, so no pod could ever be replaced; raise one"
// +kubebuilder:validation:XValidation:rule="!(has(self.order) && self.order == 'CreateFirst' && has(self.maxSurge) && string(self.maxSurge) in ['0', '0%'])",message="order CreateFirst needs a maxSurge above 0"
// +kubebuilder:validation:XValidation:rule="!(has(self.order) && self.order == 'DeleteFirst' && has(self.maxUnavailable) && string(self.maxUnavailable) in ['0', '0%'])",message="order DeleteFirst needs a maxUnavailable above 0"
type RolloutStrategy struct {
	// Order says which comes first. Auto creates the new pod where it fits, and otherwise
	// removes the old pod whose going makes room, and holds that room. CreateFirst never
	// removes an available pod before its replacement is available. DeleteFirst creates
	// a new pod only once an old one has gone.
	// +optional
	// +kubebuilder:default=Auto
	Order Order `json:"order,omitempty"`

	// MaxSurge is how many pods there may be beyond replicas: a number, or a
	// percentage that is rounded up.
	// +optional
	// +kubebuilder:default="25%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 100000 : self.matches('^(0|[1-9][0-9]{0,3})%$')",message="must be a number of pods from 0 to 100000, or a percentage such as 25%"
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// MaxUnavailable is how far below replicas an update may take the available
	// pods: a number, or a percentage that is rounded down. Left out, it is 25%
	// rounded up, but never the last pod.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 100000 : self.matches('^(0|[1-9][0-9]?|100)%$')",message="must be a number of pods from 0 to 100000, or a percentage up to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// StepInterval is the least time from the end of one step to the start of the next.
	// +optional
	// +kubebuilder:default="0s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')",message="must be a duration such as 30s or 1h30m"
	StepInterval metav1.Duration `json:"stepInterval,omitzero"`

	// Manual pauses after each step but the last. One resume buys one step.
	// +optional
	Manual bool `json:"manual,omitempty"`

	// ProgressDeadline is how long it may take for one more pod to become
	// available, or 0s for no limit. Time spent paused or blocked does not count.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')",message="must be a duration such as 30s or 1h30m"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`

	// OnFailure is what happens to an update that passes its deadline: Pause, or Rollback.
	// +optional
	// +kubebuilder:default=Pause
	OnFailure FailureAction `json:"onFailure,omitempty"`

	// Resize is how a change to CPU or memory alone reaches the pods. PreferInPlace resizes
	// them as they run, and replaces those that cannot be. InPlace leaves those as they
	// are. Replace treats the change like any other.
	// +optional
	// +kubebuilder:default=PreferInPlace
	Resize ResizePolicy `json:"resize,omitempty"`
}

// Order says which comes first, the new pod or the removal of the old one.
//
// +kubebuilder:validation:Enum=Auto;CreateFirst;DeleteFirst
type Order string

// The orders.
const (
	// OrderAuto creates first where the new pod fits. Where it does not, it
	// removes the old pod whose going makes room, and holds that room.
	OrderAuto Order = "Auto"
	// OrderCreateFirst never removes an available pod before its replacement is available.
	OrderCreateFirst Order = "CreateFirst"
	// OrderDeleteFirst creates a new pod only once an old one has gone.
	OrderDeleteFirst Order = "DeleteFirst"
)

// FailureAction is what happens to an update that passes its deadline.
//
// +kubebuilder:validation:Enum=Pause;Rollback
type FailureAction string

// The actions.
const (
	OnFailurePause    FailureAction = "Pause"
	OnFailureRollback FailureAction = "Rollback"
)

// ResizePolicy is how a change to CPU or memory alone reaches the pods.
//
// +kubebuilder:validation:Enum=PreferInPlace;InPlace;Replace
type ResizePolicy string

// The policies.
const (
	// ResizePreferInPlace resizes pods as they run, and replaces those that cannot be.
	ResizePreferInPlace ResizePolicy = "PreferInPlace"
	// ResizeInPlace leaves a pod that cannot be resized as it is.
	ResizeInPlace ResizePolicy = "InPlace"
	// ResizeReplace treats the change like any other.
	ResizeReplace ResizePolicy = "Replace"
)

// Restart is what becomes of a pod that ends by itself. One that is evicted or
// deleted is replaced under every policy.
type Restart struct {
	// Policy is Always, OnFailure or Never.
	// +optional
	// +kubebuilder:default=Always
	// +kubebuilder:validation:Enum=Always;OnFailure;Never
	Policy corev1.RestartPolicy `json:"policy,omitempty"`

	// Interval is the wait before a pod is replaced.
	// +optional
	// +kubebuilder:default="0s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')",message="must be a duration such as 30s or 1h30m"
	Interval metav1.Duration `json:"interval,omitzero"`

	// Backoff is added to the wait once for each earlier restart.
	// +optional
	// +kubebuilder:default="0s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || self.matches('^([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$')",message="must be a duration such as 30s or 1h30m"
	Backoff metav1.Duration `json:"backoff,omitzero"`

	// MaxTimes is the most restarts of one pod, or 0 for no limit. A pod that
	// has run for 30 minutes starts again from none.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxTimes int32 `json:"maxTimes,omitempty"`
}

// RolloutList is a list of Rollout.
//
// +kubebuilder:object:root=true
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Rollout `json:"items"`
}
