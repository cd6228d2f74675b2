package decide

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// Rules say which pods may be moved.
type Rules struct {
	Budgets []*policyv1.PodDisruptionBudget
	// The three skips are cluster-autoscaler's flags of the same names.
	SkipSystemPods, SkipLocalStorage, SkipCustomControllerPods bool
	// Pods of a priority below ExpendableBelow keep no node, and need no room elsewhere.
	ExpendableBelow int32
	// A node that is used to these fractions or more is kept without a look. A
	// node with cards goes by MaxGPUUse alone. Above 1, every node is looked at.
	MaxUse, MaxGPUUse float64
}

// Shrinkage is the verdict on the candidates. Each is in Unneeded or in Kept.
type Shrinkage struct {
	// Unneeded nodes can go, all together or any of them. The dearest is first.
	Unneeded []Removal
	Kept     []Kept
}

// Removal is a node that the cluster can do without.
type Removal struct {
	Node, Group string
	// Moves are the pods that have to be evicted first.
	Moves []*corev1.Pod
}

// Kept is a node that has to stay.
type Kept struct {
	Node, Group string
	// Why completes "the node stays because ...".
	Why string
}

// Shrink finds the candidates, which are nodes of the groups, whose pods all
// fit on the nodes that stay once the snapshot's pending pods have their room.
// It keeps to the groups' and the cluster's minimums.
func Shrink(ctx context.Context, world World, candidates []string, rules Rules) (*Shrinkage, error) {
	panic("being written")
}

// Timers say how long an unneeded node is kept all the same.
type Timers struct {
	// Unneeded is for a node that is ready, and Unready for one that is not.
	Unneeded, Unready time.Duration
	// No node goes so soon after the cluster's last purchase, removal, or failed removal.
	AfterAdd, AfterDelete, AfterFailure time.Duration
	// MaxRemovals bounds the nodes that go at once, and MaxDrains those of them that have pods to move.
	MaxRemovals, MaxDrains int
}

// History is when things last happened in the cluster. A zero time is never.
type History struct{ Added, Deleted, Failed time.Time }

// Due returns the unneeded nodes whose time has come. Since when a node has
// been unneeded is on its taint; see [MarkedSince].
func Due(world World, unneeded []Removal, timers Timers, history History, now time.Time) []Removal {
	panic("being written")
}

// MarkedSince returns when the node was given [v1alpha1.TaintUnneeded], if it has it.
func MarkedSince(node *corev1.Node) (time.Time, bool) {
	panic("being written")
}

// Mark returns the taint for a node that is unneeded from now on.
func Mark(now time.Time) corev1.Taint {
	panic("being written")
}

// LeftBehind reports whether a pod goes with its node rather than move: it has
// finished, or is a DaemonSet's or a static one.
func LeftBehind(pod *corev1.Pod) bool {
	panic("being written")
}

// DefaultTimers are the autoscaler's unless its flags say otherwise.
var DefaultTimers = Timers{
	Unneeded: 10 * time.Minute, Unready: 20 * time.Minute,
	AfterAdd: 10 * time.Minute, AfterFailure: 3 * time.Minute,
	MaxRemovals: 10, MaxDrains: 1,
}

// DefaultRules are the autoscaler's unless its flags say otherwise.
var DefaultRules = Rules{SkipSystemPods: true, SkipLocalStorage: true, SkipCustomControllerPods: true, ExpendableBelow: -10, MaxUse: 2, MaxGPUUse: 2}

// DefaultScanInterval is how often the autoscaler looks for nodes to remove.
const DefaultScanInterval = 10 * time.Second
