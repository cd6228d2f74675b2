package placement

import (
	"cmp"
	"math"
	"slices"
)

// The weights of the waste model. docs/performance.md says how they were chosen.
const (
	// chances is how many more pods a part-used card is expected to choose from.
	chances = 14
	// starvation is how quickly the risk of stranding a card falls as the CPU
	// and memory beside it grow.
	starvation = 3
	// memoryWorth discounts free memory against free CPU in that risk.
	memoryWorth = 0.6
	// reachWeight is the worth of a card's worth of room that every shape can use.
	reachWeight = 0.12
	// maxScarcity keeps a shape whose room is nearly gone from deciding alone.
	maxScarcity = 10
	// wholenessWorth is just enough to outweigh the other terms where there is room to spare.
	wholenessWorth = 0.02
)

// waste is the stowage policy's cost model: the GPU that a node will probably
// end up wasting if pods keep coming in the mix seen so far. It has four terms.
//
//   - Remainders: the expected waste of each part-used card; see finalWaste.
//   - Starvation: the usable GPU, times a risk that grows as the node's CPU or
//     memory per free card falls below what the workload uses per card.
//   - Reach, a credit: for each shape, the GPU that copies of it could still
//     take on the node, priced by the shape's demand and by how scarce such room
//     is in the cluster. It keeps whole nodes for multi-card pods, and rare
//     models for the pods that are restricted to them.
//   - Wholeness, a small credit for a node whose cards are all untouched: the
//     first multi-card pod comes unannounced.
type waste struct {
	shapes   mix // those that want cards
	perCard  appetite
	outlooks byKind[*outlook]
	prices   []float64 // by shape, for a card's worth of reach
}

// appetite is CPU and memory, in the units of Resources.
type appetite struct{ cpu, memory float64 }

// outlook is what the workload means for one kind of card.
type outlook struct {
	finalWaste [WholeCard + 1]float64 // in cards, by remainder
	takers     []taker
}

// taker is a shape that can use a kind of card.
type taker struct {
	shape  int
	cards  int
	gpu    float64  // of one copy, in cards
	copies appetite // that one unit of CPU or memory is enough for
}

func newWaste(m mix, fleet []*class) *waste {
	w := &waste{shapes: slices.DeleteFunc(slices.Clone(m), func(s shape) bool { return s.share.Cards == 0 })}
	w.outlooks = newByKind(fleet, w.shapes.outlookFor)

	// A share of memory is a smaller part of a larger card. Take the smallest.
	demand := make([]float64, len(w.shapes))
	for _, o := range w.outlooks.known {
		for _, t := range o.takers {
			if gpu := t.gpu * w.shapes[t.shape].count; demand[t.shape] == 0 || gpu < demand[t.shape] {
				demand[t.shape] = gpu
			}
		}
	}
	var allDemand float64
	for _, gpu := range demand {
		allDemand += gpu
	}
	w.perCard = appetitePerCard(m, allDemand, fleet)

	var usable float64
	reach := make([]float64, len(w.shapes))
	for _, c := range fleet {
		nodes := float64(len(c.members))
		for _, s := range w.stocks(&c.state, nil) {
			usable += nodes * s.usable
			for _, t := range s.outlook.takers {
				reach[t.shape] += nodes * t.reach(&s)
			}
		}
	}
	w.prices = make([]float64, len(w.shapes))
	for i := range w.prices {
		if demand[i] > 0 {
			scarcity := min(maxScarcity, (usable+1)/(reach[i]+1))
			w.prices[i] = reachWeight * demand[i] / allDemand * scarcity * scarcity
		}
	}
	return w
}

// appetitePerCard is what the workload, CPU-only pods included, uses for each
// card. Until a pod has asked for one, the nodes' builders are taken at their word.
func appetitePerCard(m mix, cards float64, fleet []*class) appetite {
	var total appetite
	add := func(r Resources, times float64) {
		total.cpu += times * float64(r.MilliCPU)
		total.memory += times * float64(r.MemoryBytes)
	}
	if cards > 0 {
		for _, s := range m {
			add(s.Resources, s.count)
		}
	} else {
		for _, c := range fleet {
			if len(c.state.Cards) > 0 {
				add(c.state.Allocatable, float64(len(c.members)))
				cards += float64(len(c.members) * len(c.state.Cards))
			}
		}
	}
	if cards == 0 {
		return appetite{}
	}
	return appetite{total.cpu / cards, total.memory / cards}
}

func (m mix) outlookFor(kind cardKind) *outlook {
	// A shape that fits exactly must not be rounded down to fitting almost.
	const exactly = 1 + 1e-9
	o := &outlook{}
	var sizes [WholeCard + 1]float64
	for i, s := range m {
		size := s.share.sizeOn(kind.memoryMiB)
		if size > WholeCard || !s.selector.acceptsModel(kind.model) {
			continue
		}
		sizes[size] += s.count * float64(s.share.Cards)
		o.takers = append(o.takers, taker{
			shape: i, cards: s.share.Cards, gpu: float64(size) * float64(s.share.Cards) / WholeCard,
			copies: appetite{copiesPerUnit(s.MilliCPU) * exactly, copiesPerUnit(s.MemoryBytes) * exactly},
		})
	}
	o.finalWaste = finalWaste(&sizes)
	return o
}

func copiesPerUnit(need int64) float64 {
	if need <= 0 {
		return 1e6 // more than a node has room for, yet small enough to multiply
	}
	return 1 / float64(need)
}

// finalWaste returns, for each remainder, how much of the card is expected to
// stay unused for good, given how often each size of share comes.
//
// A part-used card sees a few pods go by, and takes the one that leaves it best
// off. So the sizes that fit are tried in that order, each with the chance that
// it is among those pods, and with whatever chance is left none is. An untouched
// card wastes nothing yet.
func finalWaste(frequency *[WholeCard + 1]float64) (waste [WholeCard + 1]float64) {
	var all float64
	for _, f := range frequency {
		all += f
	}
	var fitting []int
	for remainder := 1; remainder < WholeCard; remainder++ {
		if frequency[remainder] > 0 {
			fitting = append(fitting, remainder)
		}
		slices.SortFunc(fitting, func(a, b int) int {
			return cmp.Or(cmp.Compare(waste[remainder-a], waste[remainder-b]), cmp.Compare(a, b))
		})
		unserved := 1.0
		for _, size := range fitting {
			chance := min(unserved, chances*frequency[size]/all)
			waste[remainder] += chance * waste[remainder-size]
			unserved -= chance
		}
		waste[remainder] += unserved * float64(remainder) / WholeCard
	}
	return waste
}

// stock is what a node has left of one kind of card.
type stock struct {
	kind           cardKind
	outlook        *outlook
	wasted, usable float64 // in cards; together they are all that is free
	whole          int
	appetite       // the part of the node's free CPU and memory that goes with these cards
}

// stocks appends the node's stocks. Most nodes have one kind of card.
func (w *waste) stocks(n *Node, stocks []stock) []stock {
	var usable float64
	for i := range n.Cards {
		card := &n.Cards[i]
		remainder := card.Remainder()
		if remainder == 0 || !card.Healthy {
			continue
		}
		at := 0
		for at < len(stocks) && stocks[at].kind != card.kind() {
			at++
		}
		if at == len(stocks) {
			stocks = append(stocks, stock{kind: card.kind(), outlook: w.outlooks.of(card.kind())})
		}
		s := &stocks[at]
		wasted := s.outlook.finalWaste[remainder]
		useful := max(0, float64(remainder)/WholeCard-wasted)
		s.wasted += wasted
		s.usable += useful
		usable += useful
		if remainder == WholeCard {
			s.whole++
		}
	}
	for i := range stocks {
		if s := &stocks[i]; s.usable > 0 {
			// A crumb more, so that a shape that needs none fits where there is none.
			part := s.usable / usable
			s.cpu, s.memory = part*float64(max(0, n.Free.MilliCPU))+1e-3, part*float64(max(0, n.Free.MemoryBytes))+1e-3
		}
	}
	return stocks
}

// reach is the GPU, in cards, that copies of the shape could take of the stock.
func (t *taker) reach(s *stock) float64 {
	copies := math.Floor(lesser(s.cpu*t.copies.cpu, s.memory*t.copies.memory))
	if t.cards > 1 {
		return lesser(copies, float64(s.whole/t.cards)) * t.gpu
	}
	return lesser(copies*t.gpu, s.usable)
}

// lesser is min without its care for NaN, which shows in the innermost loop.
func lesser(a, b float64) float64 {
	if a < b {
		return a
	}
	return b
}

func (w *waste) Cost(n *Node) (cost float64) {
	stocks := w.stocks(n, make([]stock, 0, 2))
	for i := range stocks {
		s := &stocks[i]
		cost += s.wasted
		if s.whole > 1 && s.whole == len(n.Cards) {
			cost -= wholenessWorth
		}
		if s.usable < costResolution {
			continue
		}
		fed := min(s.cpu/w.perCard.cpu, memoryWorth*s.memory/w.perCard.memory) // in cards; infinite if the pods need neither
		cost += s.usable * math.Exp(-starvation*fed/s.usable)
		for j := range s.outlook.takers {
			t := &s.outlook.takers[j]
			cost -= w.prices[t.shape] * t.reach(s)
		}
	}
	return cost
}
