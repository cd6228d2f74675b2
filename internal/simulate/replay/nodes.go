package replay

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// node is a server that is being paid for.
type node struct {
	*corev1.Node
	inventory     *v1alpha1.NodeInventory
	group         int
	bought, ready time.Time
	up            bool
}

// openAccounts gives the groups the nodes that they start with.
func (r *run) openAccounts() {
	r.Cost = new(0.0)
	for i, g := range r.groups {
		if g.HourlyPrice == nil {
			r.Cost = nil
		}
		for range g.initial {
			r.order(i, 0)
		}
	}
}

func (r *run) order(group int, boot time.Duration) {
	g, n := &r.groups[group], &node{group: group, bought: r.now, ready: r.now.Add(boot)}
	r.serial++
	n.Node, n.inventory = whatif.NewNode(g.Template, g.Name, input.NodeName(g.Name, r.serial))
	r.nodes = append(r.nodes, n)
}

func (r *run) bootNodes() {
	for _, n := range r.nodes {
		if !n.up && !n.ready.After(r.now) {
			r.cluster.AddNode(n.Node, n.inventory)
			n.up, r.roomGrew, r.stale = true, true, true
		}
	}
}

func (r *run) remove(name string) error {
	at := slices.IndexFunc(r.nodes, func(n *node) bool { return n.Name == name })
	r.pay(r.nodes[at])
	r.nodes = slices.Delete(r.nodes, at, at+1)
	_, err := r.cluster.RemoveNode(name)
	return err
}

func (r *run) pay(n *node) {
	g, hours := &r.groups[n.group], r.now.Sub(n.bought).Hours()
	r.GPUHours += hours * float64(g.size.gpu) / placement.WholeCard
	r.CPUHours += hours * float64(g.size.milliCPU) / placement.OneCPU
	if r.Cost != nil {
		*r.Cost += hours * *g.HourlyPrice
	}
	if r.record {
		r.leases = append(r.leases, lease{g, n.bought.Sub(r.start), r.now.Sub(r.start)})
	}
}
