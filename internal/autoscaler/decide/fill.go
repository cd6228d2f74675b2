package decide

import (
	"cmp"
	"context"
	"slices"

	"stowage.dev/stowage/internal/placement"
)

// addition is a node that does not exist yet.
type addition struct {
	offer *offer
	// name is empty until the node is in the cluster.
	name string
}

// fill seats pods on nodes from the supply until no more can be. Each round
// plans with the engine alone, which is quick, and then has the whole profile
// seat the pods by that plan. Those that it refuses are planned for again.
func (g *grower) fill(ctx context.Context, from func() supply) {
	for g.err == nil && ctx.Err() == nil && g.anyHomeless() {
		if !g.carryOut(ctx, g.estimate(ctx, from)) {
			return
		}
		g.topUp(ctx)
	}
}

func (g *grower) estimate(ctx context.Context, from func() supply) []lot {
	s := from()
	offers := slices.DeleteFunc(slices.Clone(g.offers), func(o *offer) bool { return s.has(o) == 0 })
	if len(offers) == 0 {
		return nil
	}
	needs := g.survey(ctx, offers)
	if g.err != nil || ctx.Err() != nil {
		return nil
	}
	g.ration(needs, s)
	return cheapestMix(offers, needs, s)
}

// ration leaves to each need only the pods that its quota will reach, in the
// queue's order. Planning for the rest would scatter these over too many nodes.
func (g *grower) ration(needs []*need, s supply) {
	byKind, cheapestFirst := map[*kind]*need{}, map[*kind][]*offer{}
	left := map[string]*placement.Allowance{}
	for _, n := range needs {
		if n.allowance == nil {
			continue
		}
		offers := slices.DeleteFunc(slices.Clone(g.offers), func(o *offer) bool { return n.verdicts[o.index].copies == 0 || s.has(o) == 0 })
		slices.SortStableFunc(offers, func(a, b *offer) int { return cmp.Compare(n.costOn(a), n.costOn(b)) })
		byKind[n.kind], cheapestFirst[n.kind] = n, offers
		left[n.askers[0].pod.Namespace], n.askers = cloneAllowance(n.allowance), nil
	}
	for _, a := range g.homeless {
		n := byKind[a.kind]
		if n != nil && a.seeks() && slices.ContainsFunc(cheapestFirst[a.kind], func(o *offer) bool {
			return spend(left[a.pod.Namespace], o.empty.Pool, placement.ExpectedCharge(o.empty, n.demand))
		}) {
			n.askers = append(n.askers, a)
		}
	}
}

// carryOut seats pods as planned, and keeps the nodes that got any. It keeps to
// the plan's order, in which alone the pods are sure to find the same cards.
func (g *grower) carryOut(ctx context.Context, lots []lot) (anySeated bool) {
	type loading struct {
		node  *addition
		cargo []cargo
	}
	// Adding or removing a node between two pods is slow. But an empty node misleads
	// social pods, so among those only the nodes that are sure to be used are added first.
	social := slices.ContainsFunc(lots, func(l lot) bool { return l.carries(func(n *need) bool { return n.social }) })
	var plan []loading
	for _, l := range lots {
		early := !social || !l.carries(func(n *need) bool { return !n.plain || n.allowance != nil })
		for range l.nodes {
			node := &addition{offer: l.offer}
			if plan = append(plan, loading{node, l.cargo}); early {
				g.add(ctx, node)
			}
		}
	}
	var unused []string
	next := map[*need]int{} // of its askers
	for _, l := range plan {
		used := false
		for _, c := range l.cargo {
			for n, i := c.need, 0; i < c.pods && next[n] < len(n.askers) && ctx.Err() == nil; i++ {
				a := n.askers[next[n]]
				g.add(ctx, l.node)
				if bound, _ := g.cluster.FitOn(ctx, a.pod, l.node.name); bound != nil {
					a.node, used = l.node.name, true
					next[n]++
				} else {
					next[n] = len(n.askers) // the plan is wrong about this kind
				}
			}
		}
		switch {
		case used:
			g.added, anySeated = append(g.added, l.node), true
		case !social:
			unused = append(unused, l.node.name)
		case l.node.name != "":
			g.removeNode(l.node.name)
		}
	}
	for _, name := range unused {
		g.removeNode(name)
	}
	return anySeated
}

func (g *grower) add(ctx context.Context, node *addition) {
	if node.name == "" {
		node.offer.serial++
		node.name = node.offer.nodeName(node.offer.serial)
		g.addNode(ctx, node.offer, node.name)
	}
}

// topUp seats pods in the room that the added nodes have left.
func (g *grower) topUp(ctx context.Context) {
	open := map[*kind][]string{}
	sweep(ctx, g.homeless, func(a *asker) bool {
		if _, known := open[a.kind]; !known {
			for _, node := range g.added {
				if a.kind.servedBy(node.offer.sample) {
					open[a.kind] = append(open[a.kind], node.name)
				}
			}
		}
		bound, _ := g.cluster.FitOn(ctx, a.pod, open[a.kind]...)
		if bound != nil {
			a.node = bound.Spec.NodeName
		}
		return bound != nil
	})
}

// clear takes the added nodes out again.
func (g *grower) clear() {
	for _, a := range g.homeless {
		g.check(g.cluster.Unbind(a.pod))
		a.node = ""
	}
	for _, node := range g.added {
		g.removeNode(node.name)
	}
	g.added = nil
	for _, o := range g.offers {
		o.serial = 0
	}
}
