package step

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// Report keeps a status's phase and conditions in agreement.
type Report struct {
	Status     *v1alpha1.InstallationStatus
	Generation int64
	Now        time.Time
}

// Phase also sets Ready.
func (r Report) Phase(phase v1alpha1.InstallationPhase, reason, message string) {
	r.Status.Phase, r.Status.ObservedGeneration = phase, r.Generation
	r.set(v1alpha1.ConditionReady, statusOf(phase == v1alpha1.InstallationRunning), reason, message)
}

// Reached records that the cluster has answered.
func (r Report) Reached() {
	r.set(v1alpha1.ConditionReachable, metav1.ConditionTrue, v1alpha1.ConditionReachable, "The cluster answers")
}

// Unreachable leaves nothing known of the components.
func (r Report) Unreachable(reason, message string) {
	r.set(v1alpha1.ConditionReachable, metav1.ConditionFalse, reason, message)
	r.set(v1alpha1.ConditionAvailable, metav1.ConditionUnknown, reason, "The cluster cannot be seen")
	r.Phase(v1alpha1.InstallationUnreachable, reason, message)
}

// Removing begins what cannot be taken back.
func (r Report) Removing() {
	const phase, message = v1alpha1.InstallationRemoving, "Stowage is being removed"
	r.Status.RemovalBegun, r.Status.Dependents, r.Status.Components, r.Status.Attempt = true, nil, nil, nil
	r.set(v1alpha1.ConditionAvailable, metav1.ConditionFalse, string(phase), message)
	r.Phase(phase, string(phase), message)
}

func (r Report) available(trouble string) {
	if trouble == "" {
		r.set(v1alpha1.ConditionAvailable, metav1.ConditionTrue, v1alpha1.ConditionAvailable, "Every component is ready")
	} else {
		r.set(v1alpha1.ConditionAvailable, metav1.ConditionFalse, "Unavailable", trouble)
	}
}

// set cuts the message to what an event can hold too.
func (r Report) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.1000s", message),
		ObservedGeneration: r.Generation, LastTransitionTime: metav1.NewTime(r.Now),
	})
}

func statusOf(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}
