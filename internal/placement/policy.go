package placement

import (
	"fmt"
	"math"
	"slices"
)

// CostModel prices a node's state. A pod goes where it raises the cost least,
// and among equals to the fuller node. A model is safe for concurrent use.
type CostModel interface {
	// Cost is in cards. Only differences between costs mean anything.
	Cost(n *Node) float64
}

// costResolution is the least difference in cost that counts. Less is rounding
// noise, which would otherwise decide what the tie-breaks should.
const costResolution = 1e-7

// Policy names a way to pack.
type Policy string

const (
	// Stowage minimises the GPU that the nodes will probably end up wasting.
	Stowage Policy = "stowage"
	// FGD is the fragmentation gradient descent of Weng et al., a baseline.
	FGD Policy = "fgd"
	// BestFit takes the fullest node and card, a baseline.
	BestFit Policy = "best-fit"
)

// Policies lists every policy, the default first.
func Policies() []Policy { return []Policy{Stowage, FGD, BestFit} }

// ParsePolicy returns the policy of that name.
func ParsePolicy(name string) (Policy, error) {
	if !slices.Contains(Policies(), Policy(name)) {
		return "", fmt.Errorf("unknown policy %q; choose %s, %s or %s", name, Stowage, FGD, BestFit)
	}
	return Policy(name), nil
}

// learn builds the policy's cost model for a workload and the nodes it runs on.
func (p Policy) learn(m mix, fleet []*class) CostModel {
	switch p {
	case FGD:
		return newFragmentation(m, fleet)
	case BestFit:
		return indifferent{}
	default:
		return newWaste(m, fleet)
	}
}

// grade turns a rise in cost into what nodes are compared by. Lower is better.
func (p Policy) grade(added float64) int64 {
	if p == FGD {
		return -fgdScore(added)
	}
	return int64(math.Round(added / costResolution))
}

// firstFit reports whether nodes of equal grade are taken in a fixed, arbitrary
// order, rather than the fullest first.
func (p Policy) firstFit() bool { return p == FGD }

// indifferent prices all states alike. That leaves the tie-breaks, the fuller
// node and the fuller card, to decide, which is best fit.
type indifferent struct{}

func (indifferent) Cost(*Node) float64 { return 0 }

// cardKind is what a workload can tell cards apart by.
type cardKind struct {
	model     string
	memoryMiB int64
}

func (c *Card) kind() cardKind { return cardKind{c.Model, c.MemoryMiB} }

// byKind holds what a cost model has worked out for each kind of card.
type byKind[T any] struct {
	known map[cardKind]T
	build func(cardKind) T
}

func newByKind[T any](fleet []*class, build func(cardKind) T) byKind[T] {
	known := map[cardKind]T{}
	for _, class := range fleet {
		for i := range class.state.Cards {
			kind := class.state.Cards[i].kind()
			if _, ok := known[kind]; !ok {
				known[kind] = build(kind)
			}
		}
	}
	return byKind[T]{known, build}
}

// of does not keep what it builds for a new kind, so that it needs no lock. An
// Index relearns when such a card arrives.
func (b byKind[T]) of(kind cardKind) T {
	if t, ok := b.known[kind]; ok {
		return t
	}
	return b.build(kind)
}
