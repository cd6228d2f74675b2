package step

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/whatif"
)

// world is the cluster as the plan leaves it so far, without the nodes whose servers are removed.
func (p *pass) world() decide.World { return p.worldWith(false) }

// hopedWorld has each node that is starting as what it is to become. That is
// enough for a pod that waits anyway, and not for one that would be evicted.
func (p *pass) hopedWorld() decide.World { return p.worldWith(true) }

func (p *pass) worldWith(hope bool) decide.World {
	snapshot := &whatif.Snapshot{Quotas: p.Quotas, Context: p.Context}
	world := decide.World{Snapshot: snapshot, Limits: p.Limits, Scratch: p.Scratch}
	promised, gone := map[string]*group{}, map[string]bool{}
	for _, g := range p.groups {
		// The newest are the likeliest to be those that are still waited for.
		awaited := g.starting[max(0, len(g.starting)-(g.coming()-g.asked())):]
		for _, name := range awaited {
			if hope && g.template != nil {
				promised[name] = g
			}
		}
		for _, name := range g.nodesIn(v1alpha1.RemovalConfirmed) {
			gone[name] = true
		}
		world.Groups = append(world.Groups, p.describe(g, len(awaited)))
	}
	for _, observed := range p.Nodes {
		node, inventory := p.nodes[observed.Name], p.inventories[observed.Name]
		if g := promised[node.Name]; g != nil {
			node, inventory = whatif.NewNode(g.template, g.Name, node.Name)
		}
		if gone[node.Name] {
			continue
		}
		if snapshot.Add(node); inventory != nil {
			snapshot.Add(inventory)
		}
	}
	snapshot.Pods = slices.DeleteFunc(slices.Clone(p.Pods), func(pod *corev1.Pod) bool { return gone[pod.Spec.NodeName] })
	return world
}

func (p *pass) describe(g *group, awaitedNodes int) decide.Group {
	described := decide.Group{
		Name: g.Name, Template: g.template, Daemons: g.daemons,
		Size: g.cloud.Size + g.asked() - len(g.nodesIn(v1alpha1.RemovalDraining)) - len(g.nodesIn(v1alpha1.RemovalRequested)),
		Min:  g.min, Max: g.max, Coming: g.coming() - awaitedNodes,
		Nodes: slices.DeleteFunc(slices.Concat(g.arrived, g.starting), func(name string) bool { return g.removal(name) != nil }),
	}
	if price, err := strconv.ParseFloat(p.priceOf(g), 64); err == nil {
		described.HourlyPrice = &price
	}
	if obstacle := p.cannotGrow(g); obstacle != nil {
		described.CannotGrow = obstacle.message
	}
	return described
}

func (p *pass) priceOf(g *group) string {
	return cmp.Or(g.Spec.HourlyPrice, p.Cloud.Machines[g.cloud.Name].HourlyPrice)
}
