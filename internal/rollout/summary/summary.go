// Package summary puts a Rollout's status into words, for the CLI and the dashboard.
package summary

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
)

// Phase adds the reason, where that says more.
func Phase(r *v1alpha1.Rollout) string {
	phase, reason := string(r.Status.Phase), Reason(&r.Status)
	switch {
	case r.DeletionTimestamp != nil:
		return "Deleting"
	case IsBehind(r):
		return "Pending"
	case !slices.Contains([]string{"", phase, v1alpha1.ReasonComplete, v1alpha1.ReasonProgressing}, reason):
		phase += " (" + reason + ")"
	}
	return phase
}

// Pods counts them.
func Pods(r *v1alpha1.Rollout) string {
	text := fmt.Sprintf("%d wanted, %d available", Desired(r), r.Status.AvailableReplicas)
	switch status := &r.Status; {
	case status.Cancelled():
		text += fmt.Sprintf(", %d still to go back", status.Replicas-replicasOf(r, status.CurrentRevision))
	case status.UpdateRevision != status.CurrentRevision:
		text += fmt.Sprintf(", %d updated", status.UpdatedReplicas)
	}
	return text
}

func replicasOf(r *v1alpha1.Rollout, revision string) int32 {
	if i := slices.IndexFunc(r.Status.Revisions, func(s v1alpha1.RevisionStatus) bool { return s.Name == revision }); i >= 0 {
		return r.Status.Revisions[i].Replicas
	}
	return 0
}

// Message is on one line.
func Message(r *v1alpha1.Rollout) string {
	switch {
	case r.DeletionTimestamp != nil:
		return "It goes once its pods have stopped."
	case IsBehind(r):
		return "The controller has yet to see the latest change."
	}
	return strings.Join(strings.Fields(r.Status.Message), " ")
}

// IsBehind reports a status from before the last thing that the Rollout was told.
// Cancel, retry and resume are told in the status, and do not raise the generation.
func IsBehind(r *v1alpha1.Rollout) bool {
	status := &r.Status
	switch reason := Reason(status); {
	case status.ObservedGeneration != r.Generation:
		return true
	case reason == v1alpha1.ReasonInvalidSpec, reason == v1alpha1.ReasonCannotAdopt, reason == v1alpha1.ReasonCannotRelease:
		return false // the controller stops short of its pods, and so of any progress
	case reason == v1alpha1.ReasonDeadlineExceeded && status.Phase == v1alpha1.PhasePaused && !status.Progress.DeadlineExceeded:
		return true
	}
	return status.Progress.Revision != "" && status.Progress.Revision != status.Target()
}

// Reason is that of the Ready condition.
func Reason(status *v1alpha1.RolloutStatus) string {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

// Desired is the number of pods that are wanted.
func Desired(r *v1alpha1.Rollout) int32 {
	return ptr.Deref(r.Spec.Replicas, r.Status.Progress.Replicas)
}

// Role is empty for a revision that is only history.
type Role string

// The roles.
const (
	RoleCurrent    Role = "Current"
	RoleUpdate     Role = "Update"
	RoleCancelled  Role = "Cancelled"
	RoleRolledBack Role = "RolledBack"
)

// RoleOf takes a revision's name.
func RoleOf(name string, status *v1alpha1.RolloutStatus) Role {
	switch {
	case name == status.CurrentRevision:
		return RoleCurrent
	case name != status.UpdateRevision:
		return ""
	case !status.Cancelled():
		return RoleUpdate
	case status.RolledBack:
		return RoleRolledBack
	}
	return RoleCancelled
}
