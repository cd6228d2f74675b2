package placement

import "slices"

// mix is a workload, commonest shape first.
type mix []shape

// shape is a kind of pod as the cost models see it, with one share at most.
type shape struct {
	Resources
	share    Share
	selector Selector
	count    float64
}

// maxShapes bounds the time that a cost takes when every pod is different.
const maxShapes = 512

// runnableOn keeps the commonest shapes that some node is large enough for. One
// pending pod with a mistyped request would otherwise distort every cost.
func (m mix) runnableOn(fleet []*class) mix {
	var runnable mix
	for _, s := range m {
		if len(runnable) < maxShapes && slices.ContainsFunc(fleet, func(c *class) bool { return s.runnableOn(&c.state) }) {
			runnable = append(runnable, s)
		}
	}
	return runnable
}

func (s *shape) runnableOn(n *Node) bool {
	cards := 0
	for i := range n.Cards {
		if card := &n.Cards[i]; s.selector.acceptsModel(card.Model) && s.share.MemoryMiB <= card.MemoryMiB {
			cards++
		}
	}
	// A negative amount is one that overflowed.
	return s.MilliCPU >= 0 && s.MilliCPU <= n.Allocatable.MilliCPU &&
		s.MemoryBytes >= 0 && s.MemoryBytes <= n.Allocatable.MemoryBytes && s.share.Cards <= cards
}

// lastingShares returns the shares of the containers that keep running, or
// failing that one share, which is zero for a pod that wants no cards.
func (d *Demand) lastingShares() []Share {
	var shares []Share
	var initial Share
	for _, c := range d.Containers {
		if c.Role == Init {
			initial = c.Share
		} else {
			shares = append(shares, c.Share)
		}
	}
	if len(shares) == 0 {
		return []Share{initial}
	}
	return shares
}
