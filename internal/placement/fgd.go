package placement

// fragmentation is the cost model of FGD, from Weng et al., "Beware of
// Fragmentation" (USENIX ATC 2023): the mean, over the workload's pods, of the
// node's free GPU that such a pod could not use.
type fragmentation struct {
	groups []shareGroup
	// sizes has, for each group, what its share takes of such a card.
	sizes byKind[[]int64]
}

// shareGroup is the shapes that ask the same of cards, and differ in CPU and memory.
type shareGroup struct {
	share  Share
	models Models
	shapes []shape // count is a part of all pods
}

// never is the size of a share on a card that it may not use.
const never = WholeCard + 1

func newFragmentation(m mix, fleet []*class) *fragmentation {
	var pods float64
	for _, s := range m {
		pods += s.count
	}
	f := &fragmentation{}
	positions := map[string]int{}
	for _, s := range m {
		if s.share.Cards == 0 {
			continue // it can use no GPU anywhere
		}
		key := (&Demand{Containers: []Container{{Share: s.share}}, Models: s.models}).Key()
		at, ok := positions[key]
		if !ok {
			at, positions[key] = len(f.groups), len(f.groups)
			f.groups = append(f.groups, shareGroup{share: s.share, models: s.models})
		}
		s.count /= pods
		f.groups[at].shapes = append(f.groups[at].shapes, s)
	}
	f.sizes = newByKind(fleet, func(kind cardKind) []int64 {
		sizes := make([]int64, len(f.groups))
		for i, g := range f.groups {
			if sizes[i] = never; g.models.Allow(kind.model) {
				sizes[i] = g.share.sizeOn(kind.memoryMiB)
			}
		}
		return sizes
	})
	return f
}

func (f *fragmentation) Cost(n *Node) float64 {
	type openCard struct {
		remainder int64
		sizes     []int64
	}
	open := make([]openCard, 0, 16)
	for i := range n.Cards {
		if card := &n.Cards[i]; card.Healthy && card.Remainder() > 0 {
			open = append(open, openCard{card.Remainder(), f.sizes.of(card.kind())})
		}
	}
	unusable := float64(n.freeGPU())
	for i := range f.groups {
		var cards int
		var usable int64
		for _, card := range open {
			if card.remainder >= card.sizes[i] {
				cards++
				usable += card.remainder
			}
		}
		if group := &f.groups[i]; cards >= group.share.Cards {
			unusable -= float64(usable) * group.partFitting(n.Free)
		}
	}
	return unusable / WholeCard
}

func (g *shareGroup) partFitting(free Resources) (part float64) {
	for i := range g.shapes {
		if s := &g.shapes[i]; !lacks(s.MilliCPU, free.MilliCPU) && !lacks(s.MemoryBytes, free.MemoryBytes) {
			part += s.count
		}
	}
	return part
}
