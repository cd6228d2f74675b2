package placement

import (
	"cmp"
	"math"
	"slices"
)

// fragmentation is the cost model of FGD, from Weng et al., "Beware of
// Fragmentation" (USENIX ATC 2023): the mean, over the workload's typical pods,
// of the node's free GPU that such a pod could not use.
//
// A baseline should be the one whose figures were published, so this follows
// the authors' simulator where the paper leaves room: only the commonest shapes
// count, a shape has no memory, scores are coarse, and ties go by a fixed order.
type fragmentation struct {
	groups []shareGroup
	// sizes has, for each group, what its share takes of such a card.
	sizes byKind[[]int64]
}

// shareGroup is the shapes that ask the same of cards, and differ in CPU.
type shareGroup struct {
	share    Share
	selector Selector
	shapes   []shape // count is a part of all pods
}

// never is the size of a share on a card that it may not use.
const never = WholeCard + 1

// typicalPart is how much of the workload its typical shapes make up.
const typicalPart = 0.95

// typical returns the commonest shapes, told apart without regard to memory, and their pods.
func (m mix) typical() (shapes mix, pods float64) {
	positions := map[string]int{}
	var all float64
	for _, s := range m {
		s.MemoryBytes = 0
		all += s.count
		key := s.key()
		if at, ok := positions[key]; ok {
			shapes[at].count += s.count
		} else {
			positions[key], shapes = len(shapes), append(shapes, s)
		}
	}
	slices.SortStableFunc(shapes, func(a, b shape) int { return cmp.Compare(b.count, a.count) })
	for i, s := range shapes {
		if pods += s.count; pods >= typicalPart*all {
			return shapes[:i+1], pods
		}
	}
	return nil, 0
}

func (s shape) key() string {
	return (&Demand{Resources: s.Resources, Containers: []Container{{Share: s.share}}, Selector: s.selector}).Key()
}

// fgdScore maps a rise in fragmentation to a scheduler's score, from 0 to 100.
func fgdScore(added float64) int64 { return int64(100 / (1 + math.Exp(added-costResolution))) }

func newFragmentation(m mix, fleet []*class) *fragmentation {
	m, pods := m.typical()
	f := &fragmentation{}
	positions := map[string]int{}
	for _, s := range m {
		if s.share.Cards == 0 {
			continue // it can use no GPU anywhere
		}
		key := shape{share: s.share, selector: s.selector}.key()
		at, ok := positions[key]
		if !ok {
			at, positions[key] = len(f.groups), len(f.groups)
			f.groups = append(f.groups, shareGroup{share: s.share, selector: s.selector})
		}
		s.count /= pods
		f.groups[at].shapes = append(f.groups[at].shapes, s)
	}
	f.sizes = newByKind(fleet, func(kind cardKind) []int64 {
		sizes := make([]int64, len(f.groups))
		for i, g := range f.groups {
			if sizes[i] = never; g.selector.acceptsModel(kind.model) {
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
		if s := &g.shapes[i]; !lacks(s.MilliCPU, free.MilliCPU) {
			part += s.count
		}
	}
	return part
}
