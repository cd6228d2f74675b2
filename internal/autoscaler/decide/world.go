// Package decide says which nodes to buy and which to remove. It asks the real
// scheduler profile, through whatif, and neither reads nor changes a cluster.
// The autoscaler, `stowage plan` and `stowage simulate --autoscale` share it.
package decide

import (
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/whatif"
)

// World is what a decision is made on. Nothing in it is changed.
type World struct {
	*whatif.Snapshot
	Groups []Group
	Limits cloud.Limits
}

// Group is a node group as it stands.
type Group struct {
	Name string
	// Template is a new node. It is nil if that is unknown; the group then cannot grow.
	Template *v1alpha1.ResolvedNode
	// Daemons are the pods, not bound, that each new node gets. The Template has not been charged for them.
	Daemons []*corev1.Pod
	// HourlyPrice is that of one node, or nil.
	HourlyPrice *float64

	// Size is what Min and Max bound. It counts Nodes, Coming, and servers that will never be nodes.
	Size, Min, Max int
	// Nodes names the snapshot's nodes that are the group's, and that are not being removed.
	Nodes []string
	// Coming counts the nodes that have been bought and are not in the snapshot.
	Coming int
	// CannotGrow says why no node can be bought now, as in "is backed off after a full quota".
	CannotGrow string
}
