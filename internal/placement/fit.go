package placement

import (
	"cmp"
	"slices"
)

// Check returns what the node lacks for the pod, or nil if the pod fits.
func Check(n *Node, d *Demand) *Refusal {
	if refusal := CheckGrant(n, d); refusal != nil {
		return refusal
	}
	switch {
	case lacks(d.MilliCPU, n.Free.MilliCPU):
		return &Refusal{Reason: CPU, Node: n.Name, Need: d.MilliCPU, Have: max(0, n.Free.MilliCPU)}
	case lacks(d.MemoryBytes, n.Free.MemoryBytes):
		return &Refusal{Reason: Memory, Node: n.Name, Need: d.MemoryBytes, Have: max(0, n.Free.MemoryBytes)}
	}
	return nil
}

// lacks follows Kubernetes: asking for none fits even an overcommitted node.
func lacks(need, free int64) bool { return need > 0 && need > free }

// CheckGrant is [Check] without regard to ordinary CPU and memory. What emptying
// the node would not cure comes first, so that nobody is evicted in vain.
func CheckGrant(n *Node, d *Demand) *Refusal {
	if !d.WantsPools() && d.Alignment != RequireAligned {
		return CheckCards(n, d)
	}
	needs, refusal := poolNeeds(n, d)
	if refusal = cmp.Or(refusal, checkPoolTotals(n, d, needs, PoolTooSmall, (*CPUPool).Size)); refusal != nil {
		return refusal
	}
	if refusal = CheckCards(n, d); refusal != nil && refusal.Reason.Permanent() {
		return refusal
	}
	refusal = cmp.Or(refusal, checkPoolTotals(n, d, needs, PoolTaken, (*CPUPool).Free))
	if d.Alignment != RequireAligned {
		return refusal
	}
	var f fitting
	if refusal == nil && f.run(n, d, nil) {
		return nil
	} else if f.exhausted() {
		return &Refusal{Reason: SearchLimit, Node: n.Name}
	}
	if empty := n.emptied(); CheckCards(&empty, d) == nil && !f.run(&empty, d, nil) && !f.exhausted() {
		refusal = &Refusal{Reason: NeverAligned, Node: n.Name}
	}
	return cmp.Or(refusal, &Refusal{Reason: NotAligned, Node: n.Name})
}

// Choose gives each container its cards, cores and time in a shared pool, as
// chooseCards does for cards alone. It fails exactly when [CheckGrant] does.
func Choose(n *Node, d *Demand, model CostModel) (Grant, *Refusal) {
	var best, together fitting
	if !best.run(n, d, model) {
		return nil, cmp.Or(CheckGrant(n, d), &Refusal{Reason: SearchLimit, Node: n.Name})
	}
	spread := slices.ContainsFunc(n.Cards, func(c Card) bool { return c.NUMA != n.Cards[0].NUMA })
	if d.Alignment == PreferAligned && d.wantsSeveralCards() && spread &&
		together.runFor(n, d, model, true) && together.cost < best.cost+costResolution {
		return together.grant(), nil
	}
	return best.grant(), nil
}

// Take books a pod on the node, on the fullest cards that have room, and reports whether it fitted.
func Take(n *Node, d *Demand) bool {
	if lacks(d.MilliCPU, n.Free.MilliCPU) || lacks(d.MemoryBytes, n.Free.MemoryBytes) {
		return false
	}
	if d.WantsGrant() {
		// Most calls fail, and this way of failing allocates nothing.
		if !n.Plugin.Present && slices.ContainsFunc(d.Containers, func(c Container) bool { return !hasCardsFor(n, c.Share, &d.Selector) }) {
			return false
		}
		grant, refusal := Choose(n, d, nil)
		if refusal != nil {
			return false
		}
		n.Book(grant.Footprint())
		n.CPUPools.Book(grant.CPUFootprint())
		if n.Plugin.Present {
			n.Plugin.Taken += int64(d.pluginCharge() / OneCard)
		}
	}
	n.Free = n.Free.minus(d.Resources)
	return true
}

// CheckCards is [CheckGrant] for the cards alone, wherever they are.
func CheckCards(n *Node, d *Demand) *Refusal {
	switch {
	case !d.WantsCards():
		return nil
	case n.Plugin.Present:
		return checkPlugin(n, d)
	case d.Allowance != nil:
		return checkRoomAndQuota(n, d)
	}
	return checkRoom(n, d)
}

// checkRoom is [CheckCards] for a pod without an allowance.
func checkRoom(n *Node, d *Demand) *Refusal {
	for _, c := range d.Containers {
		if !hasCardsFor(n, c.Share, &d.Selector) {
			if len(d.Containers) == 1 {
				c.Name = ""
			}
			return shortfall(n, c, &d.Selector)
		}
	}
	if len(d.Containers) == 1 {
		return nil
	}
	var s search
	if s.run(n, d, nil) {
		return nil
	}
	if s.steps > maxSteps {
		return &Refusal{Reason: SearchLimit, Node: n.Name}
	}
	return &Refusal{Reason: ContainersTogether, Node: n.Name}
}

// checkRoomAndQuota blames the quota where it would refuse the pod on the empty
// node too, so that nobody is evicted to make room that the pod could not take.
func checkRoomAndQuota(n *Node, d *Demand) *Refusal {
	var s search
	if s.run(n, d, nil) {
		return nil
	}
	unlimited := *d
	unlimited.Allowance = nil
	if empty := n.emptied(); !s.run(&empty, d, nil) && s.run(&empty, &unlimited, nil) {
		if over := d.Allowance.Check(n.Pool, n.Charge(s.grant().Footprint())); over != nil {
			over.Node = n.Name
			return over
		}
	}
	return cmp.Or(checkRoom(n, &unlimited), &Refusal{Reason: RoomBeyondQuota, Node: n.Name})
}

// chooseCards gives each container the cards that cost least; among equals, and
// with a nil model, the fullest. It fails exactly when [CheckCards] does. Where
// a device plugin chooses, the grant is empty.
func chooseCards(n *Node, d *Demand, model CostModel) (Grant, *Refusal) {
	var s search
	if !s.run(n, d, model) {
		return nil, CheckCards(n, d)
	}
	return s.grant(), nil
}

// ChooseInTurn gives each container the fullest cards that have room once those
// before it are placed, and never goes back. It packs worse than chooseCards,
// and is for nodes that repeat this choice and insist on the same result.
func ChooseInTurn(n *Node, containers []Container, selector Selector) (Grant, *Refusal) {
	rest := n.Clone()
	var grant Grant
	for _, c := range containers {
		given, refusal := chooseCards(&rest, &Demand{Containers: []Container{c}, Selector: selector}, nil)
		if refusal != nil {
			return nil, refusal
		}
		rest.Book(given.Footprint())
		grant = append(grant, given...)
	}
	return grant, nil
}

// AddedCost is how much the pod's cheapest fit raises the node's cost. It is 0
// if the pod does not fit.
func AddedCost(n *Node, d *Demand, model CostModel) float64 {
	var f fitting
	if !f.run(n, d, model) {
		return 0
	}
	return f.cost - model.Cost(n)
}

// ExpectedCharge is what the pod will be charged on the node once there is room.
func ExpectedCharge(n *Node, d *Demand) Usage {
	if n.Plugin.Present && d.ByCount {
		return Usage{{n.Plugin.Model, d.pluginCharge()}}
	}
	empty := n.emptied()
	grant, _ := chooseCards(&empty, d, nil) // a pod that cannot fit will be charged nothing
	return n.Charge(grant.Footprint())
}

// hasCardsFor reports whether the share would fit if it were the pod's only one.
func hasCardsFor(n *Node, share Share, selector *Selector) bool {
	missing := share.Cards
	for i := 0; i < len(n.Cards) && missing > 0; i++ {
		card := &n.Cards[i]
		if card.Healthy && card.hasRoomFor(share) && selector.accepts(card) {
			missing--
		}
	}
	return missing <= 0
}

// shortfall explains a share for which hasCardsFor is false.
func shortfall(n *Node, c Container, selector *Selector) *Refusal {
	refusal := &Refusal{Node: n.Name, Container: c, Models: selector.wanted()}
	var allowed, large int
	var largest int64
	healthy := make([]Refusal, 0, len(n.Cards))
	for i := range n.Cards {
		card := &n.Cards[i]
		if !selector.accepts(card) {
			continue
		}
		allowed++
		largest = max(largest, card.MemoryMiB)
		if need := c.Share.On(card.MemoryMiB); need.within(card.Capacity()) {
			large++
			if card.Healthy {
				healthy = append(healthy, refusal.on(card, need))
			}
		}
	}
	switch want := c.Share.Cards; {
	case len(n.Cards) == 0:
		refusal.Reason = NoCards
	case allowed == 0 && slices.ContainsFunc(n.Cards, func(card Card) bool { return selector.acceptsModel(card.Model) }):
		refusal.Reason = WrongUUID
	case allowed == 0:
		refusal.Reason = WrongModel
	case large == 0:
		refusal.Reason, refusal.Need, refusal.Have = CardTooSmall, c.Share.MemoryMiB, largest
	case large < want:
		refusal.Reason, refusal.Need, refusal.Have = TooFewCards, int64(want), int64(large)
	case len(healthy) < want:
		refusal.Reason, refusal.Need, refusal.Have = UnhealthyCards, int64(want), int64(len(healthy))
	default:
		slices.SortStableFunc(healthy, func(a, b Refusal) int { return cmp.Compare(b.covered(), a.covered()) })
		*refusal = healthy[want-1]
	}
	return refusal
}

// on measures the card against need: in compute, or in memory if that is what
// it lacks and the share either names memory or has the compute.
func (r Refusal) on(card *Card, need Load) Refusal {
	free := card.Free()
	r.Card = card.Index
	r.Reason, r.Need, r.Have = CardCompute, max(1, need.Percent), max(0, free.Percent)
	switch {
	case free.MemoryMiB < need.MemoryMiB && (r.Container.Share.MemoryMiB > 0 || r.Have >= r.Need):
		r.Reason, r.Need, r.Have = CardMemory, need.MemoryMiB, max(0, free.MemoryMiB)
	case r.Have >= r.Need && !card.canRun(need):
		r.Have-- // uncapped shares have some
	}
	return r
}
