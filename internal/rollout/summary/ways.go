package summary

import (
	"encoding/json"
	"fmt"
	"slices"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/words"
)

// Way is a command line, and what it is for.
type Way struct{ Purpose, Command string }

// Command returns the line for a verb of `stowage rollout`, which may have flags of its own.
func Command(verb, name string, flags []string) string {
	return "stowage rollout " + verb + " " + words.Shell(append([]string{name}, flags...)...)
}

// WaysOn lists what would get a halted Rollout moving. The flags, which kubectl
// shares, lead to its cluster and namespace.
func WaysOn(r *v1alpha1.Rollout, flags []string) (ways []Way) {
	offer := func(purpose, verb string) { ways = append(ways, Way{purpose, Command(verb, r.Name, flags)}) }
	status := &r.Status
	switch {
	case r.DeletionTimestamp != nil:
		offer("To remove its pods at once", "delete --force")
		return ways
	case IsBehind(r):
		return []Way{{"If that lasts", "stowage doctor"}}
	case status.NeededStrategy != nil:
		change, _ := json.Marshal(status.NeededStrategy) // it has only strings and a number
		patch := []string{"kubectl", "patch", "sro", r.Name, "--type", "merge", "-p", fmt.Sprintf(`{"spec":{"strategy":%s}}`, change)}
		ways = append(ways, Way{"To unblock it", words.Shell(append(patch, flags...)...)})
	}
	switch {
	case status.Cancelled():
		offer("To start the update again", "retry")
		return ways
	case Reason(status) == v1alpha1.ReasonAwaitingResume:
		offer("To take the next step", "resume")
	case status.Phase == v1alpha1.PhasePaused:
		offer("To go on", "resume")
	case r.Spec.Paused:
		offer("To allow updates again", "resume")
	}
	halted := slices.Contains([]v1alpha1.RolloutPhase{v1alpha1.PhasePaused, v1alpha1.PhaseBlocked, v1alpha1.PhaseFailed}, status.Phase)
	if halted && status.UpdateRevision != status.CurrentRevision && Reason(status) != v1alpha1.ReasonInvalidSpec {
		offer("To go back", "cancel")
	}
	return ways
}
