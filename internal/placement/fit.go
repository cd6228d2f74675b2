package placement

import (
	"cmp"
	"slices"
)

// Check returns what the node lacks for the pod, or nil if the pod fits.
func Check(n *Node, d *Demand) *Refusal {
	if refusal := CheckCards(n, d); refusal != nil {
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

// CheckCards is [Check] without regard to CPU and memory.
func CheckCards(n *Node, d *Demand) *Refusal {
	for _, c := range d.Containers {
		if !hasCardsFor(n, c.Share, d.Models) {
			if len(d.Containers) == 1 {
				c.Name = ""
			}
			return shortfall(n, c, d.Models)
		}
	}
	if len(d.Containers) <= 1 {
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

// ChooseCards gives each container the cards that cost least; among equals, and
// with a nil model, the fullest. It fails exactly when [CheckCards] does.
func ChooseCards(n *Node, d *Demand, model CostModel) (Grant, *Refusal) {
	var s search
	if !s.run(n, d, model) {
		return nil, CheckCards(n, d)
	}
	return s.grant(), nil
}

// AddedCost is how much the pod's cheapest fit raises the node's cost. It is 0
// if the pod's shares do not fit.
func AddedCost(n *Node, d *Demand, model CostModel) float64 {
	var s search
	if !s.run(n, d, model) {
		return 0
	}
	return s.bestCost - model.Cost(n)
}

// hasCardsFor reports whether the share would fit if it were the pod's only one.
func hasCardsFor(n *Node, share Share, models Models) bool {
	missing := share.Cards
	for i := 0; i < len(n.Cards) && missing > 0; i++ {
		card := &n.Cards[i]
		if card.Healthy && card.HasRoomFor(share) && models.Allow(card.Model) {
			missing--
		}
	}
	return missing <= 0
}

// shortfall explains a share for which hasCardsFor is false.
func shortfall(n *Node, c Container, models Models) *Refusal {
	refusal := &Refusal{Node: n.Name, Container: c, Models: models}
	var allowed, large int
	var largest int64
	healthy := make([]Refusal, 0, len(n.Cards))
	for i := range n.Cards {
		card := &n.Cards[i]
		if !models.Allow(card.Model) {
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
	r.Reason, r.Need, r.Have = CardCompute, need.Percent, max(0, free.Percent)
	if free.MemoryMiB < need.MemoryMiB && (r.Container.Share.MemoryMiB > 0 || free.Percent >= need.Percent) {
		r.Reason, r.Need, r.Have = CardMemory, need.MemoryMiB, max(0, free.MemoryMiB)
	}
	return r
}
