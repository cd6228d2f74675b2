package decide

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// Growth is what to buy for the waiting pods. Each of them is in Seats or in Refusals.
type Growth struct {
	// Purchases has at most one entry for each group.
	Purchases []Purchase
	Seats     []Seat
	Refusals  []Refusal
}

// Purchase is the nodes to add to one group.
type Purchase struct {
	Group string
	Nodes int
}

// Seat is where a waiting pod will run.
type Seat struct {
	Pod   *corev1.Pod
	Where Where
	// Node is a made-up name unless the node exists.
	Node string
	// Group is empty for a node outside any group.
	Group string
}

// Where is how far a pod's node is from existing.
type Where uint8

// The kinds of node.
const (
	OnPresentNode Where = iota
	OnComingNode
	OnBoughtNode
)

// Refusal is why nothing is bought for a pod.
type Refusal struct {
	Pod   *corev1.Pod
	Cause Cause
	// Message gives the numbers, and the nearest groups' reasons.
	Message string
}

// Cause is the kind of a [Refusal].
type Cause string

// The causes.
const (
	// Gated pods have a scheduling gate.
	Gated Cause = "Gated"
	// OverQuota pods are held back by a GPUQuota, whatever the nodes.
	OverQuota Cause = "OverQuota"
	// FitsNoGroup pods would not fit a new node of any group.
	FitsNoGroup Cause = "FitsNoGroup"
	// AtLimit pods fit only groups that have reached their own limit, or the cluster's.
	AtLimit Cause = "AtLimit"
	// Delayed pods fit a group that cannot grow now.
	Delayed Cause = "Delayed"
)

// Grow seats the waiting pods on the nodes that are there or coming, and buys
// the cheapest mix of groups that serves the rest. The pods need UIDs, and may
// or may not be in the snapshot.
func Grow(ctx context.Context, world World, waiting []*corev1.Pod) (*Growth, error) {
	panic("being written")
}

// Headroom returns, by group, how many nodes each could add now if no other grew.
func Headroom(world World) map[string]int {
	panic("being written")
}
