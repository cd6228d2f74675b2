package decide

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// DefaultScanInterval is how often the autoscaler looks for nodes to remove.
const DefaultScanInterval = 10 * time.Second

// Timers say how long an unneeded node is kept all the same.
type Timers struct {
	// Unneeded is for a node that is ready, and Unready for one that is not.
	Unneeded, Unready time.Duration
	// No node goes so soon after the cluster's last purchase, removal, or failed removal.
	AfterAdd, AfterDelete, AfterFailure time.Duration
	// MaxRemovals bounds the nodes that go at once, and MaxDrains those of them that have pods to move.
	MaxRemovals, MaxDrains int
}

// DefaultTimers are the autoscaler's unless its flags say otherwise.
var DefaultTimers = Timers{
	Unneeded: 10 * time.Minute, Unready: 20 * time.Minute,
	AfterAdd: 10 * time.Minute, AfterFailure: 3 * time.Minute,
	MaxRemovals: 10, MaxDrains: 1,
}

// History is when things last happened in the cluster. A zero time is never.
type History struct{ Added, Deleted, Failed time.Time }

// Due returns the unneeded nodes whose time has come. Since when a node has
// been unneeded is on its taint; see [MarkedSince]. Removals that are under way
// are the caller's to subtract from the timers' maximums.
func Due(world World, unneeded []Removal, timers Timers, history History, now time.Time) []Removal {
	passed := func(since time.Time, wait time.Duration) bool { return since.IsZero() || now.Sub(since) >= wait }
	if len(unneeded) == 0 || !passed(history.Added, timers.AfterAdd) || !passed(history.Deleted, timers.AfterDelete) || !passed(history.Failed, timers.AfterFailure) {
		return nil
	}
	ripe := map[string]bool{}
	for _, node := range world.Nodes {
		if since, marked := MarkedSince(node); marked {
			wait := timers.Unneeded
			if unready(node) {
				wait = timers.Unready
			}
			ripe[node.Name] = passed(since, wait)
		}
	}
	var due []Removal
	drains := 0
	for _, removal := range unneeded {
		drain := len(removal.Moves) > 0
		if !ripe[removal.Node] || len(due) >= timers.MaxRemovals || drain && drains >= timers.MaxDrains {
			continue
		}
		if due = append(due, removal); drain {
			drains++
		}
	}
	return due
}

// MarkedSince returns when the node was given [v1alpha1.TaintUnneeded], if it
// has it. A taint whose value is not a time counts as none.
func MarkedSince(node *corev1.Node) (time.Time, bool) {
	for _, taint := range node.Spec.Taints {
		if taint.Key != v1alpha1.TaintUnneeded {
			continue
		}
		if seconds, err := strconv.ParseInt(taint.Value, 10, 64); err == nil {
			return time.Unix(seconds, 0), true
		}
	}
	return time.Time{}, false
}

// Mark returns the taint for a node that is unneeded from now on.
func Mark(now time.Time) corev1.Taint {
	return corev1.Taint{Key: v1alpha1.TaintUnneeded, Value: strconv.FormatInt(now.Unix(), 10), Effect: corev1.TaintEffectPreferNoSchedule}
}
