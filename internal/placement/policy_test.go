package placement

import (
	"math"
	"slices"
	"testing"
)

func TestWherePoliciesPutAPod(t *testing.T) {
	times := func(n int, d *Demand) []*Demand { return slices.Repeat([]*Demand{d}, n) }
	withCPU := func(n Node, milli int64) Node { n.Free.MilliCPU = milli; return n }
	withModel := func(n Node, model string) Node {
		for i := range n.Cards {
			n.Cards[i].Model = model
		}
		return n
	}
	light := asks(percent(30))
	light.MemoryBytes = gi
	for name, c := range map[string]struct {
		nodes            []Node
		workload         []*Demand
		pod              *Demand
		stowage, bestFit string
	}{
		"leave a remainder that the workload can fill": {
			nodes:    []Node{t4s("tight", 60), t4s("loose", 20)},
			workload: append(times(20, asks(percent(50))), times(20, asks(percent(40)))...),
			pod:      asks(percent(30)), stowage: "loose", bestFit: "tight",
		},
		"do not take the CPU that a free card needs": {
			nodes:    []Node{withCPU(t4s("starved", 0, 100, 100, 100), 3000), t4s("spare", 100)},
			workload: times(20, asks(Share{Cards: 1})),
			pod:      asks(), stowage: "spare", bestFit: "starved",
		},
		"do so before any pod has asked for a card": {
			nodes: []Node{withCPU(t4s("starved", 0, 100, 100, 100), 3000), t4s("spare", 100)},
			pod:   asks(), stowage: "spare", bestFit: "starved",
		},
		"keep a rare model for the pods that need it": {
			nodes:    []Node{withModel(t4s("rare", 0), "A100"), t4s("common", 0, 0, 0, 0)},
			workload: append(times(10, asks(Share{Cards: 1}).of("A100")), times(10, asks(Share{Cards: 1}))...),
			pod:      asks(Share{Cards: 1}), stowage: "common", bestFit: "rare",
		},
		"leave an empty node alone where it makes next to no difference": {
			nodes:    []Node{t4s("empty", 0, 0), t4s("used", 100, 0)},
			workload: times(3, light),
			pod:      light, stowage: "used", bestFit: "used",
		},
		"keep a whole node for multi-card pods": {
			nodes:    []Node{withCPU(t4s("whole", 0, 0, 0, 0), 16_000), t4s("broken", 100, 0, 0, 0)},
			workload: times(10, asks(Share{Cards: 4})),
			pod:      asks(Share{Cards: 1}), stowage: "broken", bestFit: "whole",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for policy, want := range map[Policy]string{Stowage: c.stowage, BestFit: c.bestFit} {
				got := slices.Collect(learned(policy, c.nodes, append(c.workload, c.pod)...).Candidates(c.pod))
				if len(got) != 2 || got[0] != want {
					t.Errorf("%s ranks %v, want %s first", policy, got, want)
				}
			}
		})
	}
}

func TestFragmentationIsThePapers(t *testing.T) {
	node := t4s("n", 70, 0) // 1.3 cards are free
	hungry := asks(percent(20))
	hungry.MilliCPU = 20_000
	node.Free.MilliCPU = 10_000
	// Of 1.3 cards, these could not use 0, 0.3, all, all and all.
	model := learned(FGD, []Node{node}, asks(percent(20)), asks(percent(50)), asks(Share{Cards: 2}), asks(), hungry).Model()
	if got, want := model.Cost(&node), (0+0.3+3*1.3)/5; math.Abs(got-want) > 1e-9 {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestAPodThatFitsNoNodeDoesNotSwayTheCosts(t *testing.T) {
	node, mistyped := t4s("n", 30, 0), asks(percent(10))
	mistyped.MilliCPU = 1e9
	want := learned(Stowage, []Node{node}, asks(percent(30))).Model().Cost(&node)
	if got := learned(Stowage, []Node{node}, asks(percent(30)), mistyped, asks(percent(10)).of("T40")).Model().Cost(&node); got != want {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestTheFirstGPUPodIsLearnedAmongManyOthers(t *testing.T) {
	index := learned(Stowage, []Node{t4s("n", 0)}, slices.Repeat([]*Demand{asks()}, 1000)...)
	before := index.Model()
	if index.Observe("another", asks()); index.Model() != before {
		t.Error("one more CPU pod in a thousand caused relearning")
	}
	if index.Observe("first", asks(percent(30))); index.Model() == before {
		t.Error("the first GPU pod did not cause relearning")
	}
}
