package decide

import (
	"cmp"
	"slices"

	"stowage.dev/stowage/internal/placement"
)

const (
	// tailNodes is how many of a plan's last nodes are chosen by trying every group to the end.
	tailNodes = 6
	// margin is the part of a cost that is rounding noise.
	margin = 1e-12
)

// lot is nodes of one group that all get the same pods.
type lot struct {
	offer *offer
	cargo []cargo
	nodes int
	// worth is that of one node's cargo, and cost that of the node with what the cargo strands.
	worth, cost float64
}

func (l lot) carries(such func(*need) bool) bool {
	return slices.ContainsFunc(l.cargo, func(c cargo) bool { return such(c.need) })
}

// cargo is pods of one kind on one node.
type cargo struct {
	need *need
	item int
	pods int
}

// item is a need as a plan sees it.
type item struct {
	*need
	worth  float64
	groups int
}

// plan is a mix in the making.
type plan struct {
	offers []*offer
	items  []item // in the order in which they are served
	left   []int  // pods, by item
	supply supply
	lots   []lot
}

// cheapestMix plans nodes for as many of the pods as it can, those of higher
// priority first, and then for the least cost.
//
// This is bin packing with bins of several prices. The pod that is hardest to
// place opens a node, which is filled with the next hardest that fit, in the
// group whose node then carries most worth for its price. That rule is poor at
// the end, where nodes are left part filled; see [plan.finish].
func cheapestMix(offers []*offer, needs []*need, from supply) []lot {
	var items []item
	for _, n := range needs {
		it := item{need: n, worth: n.worth(offers)}
		for _, v := range n.verdicts {
			it.groups += min(1, v.copies)
		}
		if it.groups > 0 && len(n.askers) > 0 {
			items = append(items, it)
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(a.groups, b.groups), cmp.Compare(b.worth, a.worth)) })
	best := newPlan(offers, items, from).finish()

	// Priority only matters once the supply runs out.
	higher := func(a, b item) int { return cmp.Compare(b.priority, a.priority) }
	if slices.ContainsFunc(best.left, func(pods int) bool { return pods > 0 }) && !slices.IsSortedFunc(items, higher) {
		if ranked := newPlan(offers, slices.SortedStableFunc(slices.Values(items), higher), from).finish(); ranked.beats(best) {
			best = ranked
		}
	}
	return best.lots
}

func newPlan(offers []*offer, items []item, from supply) *plan {
	p := &plan{offers: offers, items: items, supply: from}
	for _, it := range items {
		p.left = append(p.left, len(it.askers))
	}
	return p.clone()
}

func (p *plan) clone() *plan {
	return &plan{p.offers, p.items, slices.Clone(p.left), p.supply.clone(), slices.Clone(p.lots)}
}

// finish completes the plan greedily, takes its last nodes back, and chooses
// each of them anew by what the whole then costs.
func (p *plan) finish() *plan {
	best := p.clone().greedy()
	kept := -tailNodes
	for _, l := range best.lots {
		kept += l.nodes
	}
	for _, l := range best.lots {
		if l.nodes = min(l.nodes, kept); l.nodes > 0 {
			p.add(l)
			kept -= l.nodes
		}
	}
	for range 2 * tailNodes {
		var next, outcome *plan
		for _, l := range p.options() {
			trial := p.clone()
			trial.add(l)
			if end := trial.clone().greedy(); outcome == nil || end.beats(outcome) {
				next, outcome = trial, end
			}
		}
		if next == nil {
			break
		}
		if p = next; outcome.beats(best) {
			best = outcome
		}
	}
	return best
}

func (p *plan) greedy() *plan {
	for {
		options := p.options()
		if len(options) == 0 {
			return p
		}
		l := slices.MaxFunc(options, func(a, b lot) int { return compareCosts(a.worth/a.cost, b.worth/b.cost) })
		// Nothing changes until a kind or the group runs short.
		l.nodes = p.supply.has(l.offer)
		for _, c := range l.cargo {
			l.nodes = min(l.nodes, p.left[c.item]/c.pods)
		}
		p.add(l)
	}
}

// options returns a loaded node of each group that can serve the first item that any can.
func (p *plan) options() (options []lot) {
	for first := 0; first < len(p.items) && len(options) == 0; first++ {
		if p.left[first] == 0 {
			continue
		}
		for _, o := range p.offers {
			if p.items[first].verdicts[o.index].copies > 0 && p.supply.has(o) > 0 {
				if l := p.load(o, first); len(l.cargo) > 0 {
					options = append(options, l)
				}
			}
		}
	}
	return options
}

func (p *plan) load(o *offer, first int) lot {
	l, node, slots := lot{offer: o, nodes: 1}, o.empty.Clone(), o.slots
	for i := first; i < len(p.items); i++ {
		if p.left[i] == 0 {
			continue
		}
		it := &p.items[i]
		if pods := stow(&node, it.demand, min(p.left[i], it.verdicts[o.index].copies, slots)); pods > 0 {
			l.cargo, l.worth, slots = append(l.cargo, cargo{it.need, i, pods}), l.worth+float64(pods)*it.worth, slots-pods
		}
	}
	l.cost = o.cost + o.perStranded*stranded(o.empty, &node)
	return l
}

// stow books up to so many pods on a node, each on the fullest cards, and returns how many fitted.
func stow(node *placement.Node, demand *placement.Demand, most int) (stowed int) {
	for stowed < most && placement.Take(node, demand) {
		stowed++
	}
	return stowed
}

func (p *plan) add(l lot) {
	p.lots = append(p.lots, l)
	p.supply.take(l.offer, l.nodes)
	for _, c := range l.cargo {
		p.left[c.item] -= l.nodes * c.pods
	}
}

// beats goes by the pods left over at the highest priority where that differs, then by cost, then by fewer nodes.
func (p *plan) beats(other *plan) bool {
	more := map[int32]int{}
	for sign, q := range map[int]*plan{+1: p, -1: other} {
		for i, pods := range q.left {
			if pods > 0 {
				more[q.items[i].priority] += sign * pods
			}
		}
	}
	var highest int32
	difference := 0
	for priority, pods := range more {
		if pods != 0 && (difference == 0 || priority > highest) {
			highest, difference = priority, pods
		}
	}
	cost, nodes := p.total()
	otherCost, otherNodes := other.total()
	return cmp.Or(difference, compareCosts(cost, otherCost), nodes-otherNodes) < 0
}

func (p *plan) total() (cost float64, nodes int) {
	for _, l := range p.lots {
		cost, nodes = cost+float64(l.nodes)*l.cost, nodes+l.nodes
	}
	return cost, nodes
}

func compareCosts(a, b float64) int {
	if max(a-b, b-a) <= margin*max(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}
