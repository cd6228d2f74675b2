package placement

import "slices"

// WholeCard is the compute of one card, in percent.
const WholeCard = 100

// Resources is an amount of a node's ordinary CPU and memory.
type Resources struct {
	MilliCPU    int64
	MemoryBytes int64
}

func (r Resources) minus(o Resources) Resources {
	return Resources{r.MilliCPU - o.MilliCPU, r.MemoryBytes - o.MemoryBytes}
}

// Load is an amount of one card.
type Load struct {
	Percent   int64
	MemoryMiB int64
}

func (l Load) plus(o Load) Load  { return Load{l.Percent + o.Percent, l.MemoryMiB + o.MemoryMiB} }
func (l Load) minus(o Load) Load { return Load{l.Percent - o.Percent, l.MemoryMiB - o.MemoryMiB} }
func (l Load) max(o Load) Load {
	return Load{max(l.Percent, o.Percent), max(l.MemoryMiB, o.MemoryMiB)}
}
func (l Load) within(o Load) bool { return l.Percent <= o.Percent && l.MemoryMiB <= o.MemoryMiB }

// Card is one GPU and what is booked on it.
type Card struct {
	UUID      string
	Index     int
	Model     string
	MemoryMiB int64
	NUMA      int
	// Healthy cards take new shares. An unhealthy one keeps those it has.
	Healthy bool
	Booked  Load
}

// Capacity is the whole card.
func (c *Card) Capacity() Load { return Load{WholeCard, c.MemoryMiB} }

// Free is what is not booked. It is negative on a card that others overbooked.
func (c *Card) Free() Load { return c.Capacity().minus(c.Booked) }

// hasRoomFor reports whether one card's worth of the share fits in what is free.
func (c *Card) hasRoomFor(share Share) bool {
	need := share.On(c.MemoryMiB)
	return need.within(c.Free()) && c.canRun(need)
}

// canRun keeps uncapped shares, which book no compute, from being left with
// none: they neither join a card whose compute is all booked, nor is all of it
// booked at one stroke beside them.
func (c *Card) canRun(need Load) bool {
	return c.Booked.Percent < WholeCard && (need.Percent < WholeCard || c.Booked == Load{})
}

// Remainder is the largest share, in percent of both compute and memory, that
// the card still has room for.
func (c *Card) Remainder() int64 {
	free := c.Free()
	// Most shares take compute and memory alike, which spares the division.
	if free.MemoryMiB*WholeCard >= free.Percent*c.MemoryMiB {
		return max(0, free.Percent)
	}
	return max(0, min(free.Percent, free.MemoryMiB*WholeCard/max(1, c.MemoryMiB)))
}

// Allocated is the larger of the card's compute and memory in use, in percent.
func (c *Card) Allocated() int64 { return WholeCard - c.Remainder() }

// Node is what one machine has left.
type Node struct {
	Name        string
	Allocatable Resources
	Free        Resources
	// A node's cards are in Cards or with its Plugin, never both.
	Cards  []Card
	Plugin Plugin
	// Pool is what quotas know the node by.
	Pool     string
	CPUPools Pools
}

// Clone returns a copy that shares nothing with n.
func (n Node) Clone() Node {
	n.Cards, n.CPUPools = slices.Clone(n.Cards), n.CPUPools.Clone()
	return n
}

// emptied returns the node with nothing on its cards and in its pools.
func (n Node) emptied() Node {
	n = n.Clone()
	for i := range n.Cards {
		n.Cards[i].Booked = Load{}
	}
	n.Plugin.Taken = 0
	n.CPUPools.empty()
	return n
}

// Book adds a pod's footprint to the cards. It records a fact and so checks
// nothing; a card that the node no longer has is passed over.
func (n *Node) Book(f Footprint) { n.adjust(f, Load.plus) }

// Release undoes [Node.Book].
func (n *Node) Release(f Footprint) { n.adjust(f, Load.minus) }

// Whole is the footprint of a pod that has every card of the node to itself.
func (n *Node) Whole() Footprint {
	whole := make(Footprint, len(n.Cards))
	for i := range n.Cards {
		whole[i] = Booking{n.Cards[i].UUID, n.Cards[i].Model, n.Cards[i].Capacity()}
	}
	return whole
}

func (n *Node) adjust(f Footprint, by func(Load, Load) Load) {
	for _, booking := range f {
		for i := range n.Cards {
			if card := &n.Cards[i]; card.UUID == booking.UUID {
				card.Booked = by(card.Booked, booking.Load)
			}
		}
	}
}

// freeGPU sums the remainders of the healthy cards, in percent of a card.
func (n *Node) freeGPU() (free int64) {
	for i := range n.Cards {
		if n.Cards[i].Healthy {
			free += n.Cards[i].Remainder()
		}
	}
	return free
}
