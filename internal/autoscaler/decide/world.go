// Package decide says which nodes to buy and which to remove. It asks the real
// scheduler profile, through whatif, and neither reads nor changes a cluster.
// The autoscaler, `stowage plan` and `stowage simulate --autoscale` share it.
package decide

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// World is what a decision is made on. Nothing in it is changed.
type World struct {
	*whatif.Snapshot
	Groups []Group
	Limits cloud.Limits
	// Scratch, if not nil, is reloaded to spare each decision the building of a
	// scheduler. It must have been made with the snapshot's quotas and context.
	Scratch *whatif.Cluster
}

// open returns the snapshot as a cluster that can be changed.
func (w *World) open(ctx context.Context) (_ *whatif.Cluster, done func(), _ error) {
	if w.Scratch != nil {
		return w.Scratch, func() {}, w.Scratch.Reload(w.Snapshot)
	}
	cluster, err := whatif.New(ctx, w.Snapshot, placement.Stowage)
	if err != nil {
		return nil, nil, err
	}
	return cluster, cluster.Close, nil
}

// machine is a node with its inventory, which may be nil.
type machine struct {
	*corev1.Node
	inventory *v1alpha1.NodeInventory
}

func (w *World) machines() map[string]machine {
	machines := make(map[string]machine, len(w.Nodes))
	for _, node := range w.Nodes {
		machines[node.Name] = machine{Node: node}
	}
	for _, inventory := range w.Inventories {
		if m, ok := machines[inventory.Name]; ok {
			machines[inventory.Name] = machine{m.Node, inventory}
		}
	}
	return machines
}

// RemovingTaint returns the taint that closes a node while it is drained.
func RemovingTaint() corev1.Taint {
	return corev1.Taint{Key: v1alpha1.TaintRemoving, Value: v1alpha1.TaintRemovingValue, Effect: corev1.TaintEffectNoSchedule}
}

func (m machine) removing() bool {
	return slices.ContainsFunc(m.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintRemoving })
}

// closed nodes are given no pods, whatever those tolerate.
func (m machine) closed() bool {
	return m.removing() || m.Spec.Unschedulable || unready(m.Node) || m.Annotations[v1alpha1.AnnotationHandover] != ""
}

// unready is false for a node that has no conditions, as those from files may not.
func unready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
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

// newNode needs a Template.
func (g *Group) newNode(name string) machine {
	node, inventory := whatif.NewNode(g.Template, g.Name, name)
	return machine{node, inventory}
}
