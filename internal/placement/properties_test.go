package placement

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// bruteForce tries every set of cards for every container, and plays each pod's
// life through. It shares only Share.On and Selector.accepts with the engine.
// A fit must also be allowed, if that is given.
func bruteForce(n *Node, d *Demand, chosen []uint, allowed func(Grant) bool) bool {
	if !livable(n, d, chosen) {
		return false
	}
	if len(chosen) == len(d.Containers) {
		return allowed == nil || allowed(grantOf(n, d, chosen))
	}
	for set := range uint(1) << len(n.Cards) {
		if bits.OnesCount(set) == d.Containers[len(chosen)].Share.Cards && bruteForce(n, d, append(chosen, set), allowed) {
			return true
		}
	}
	return false
}

func grantOf(n *Node, d *Demand, chosen []uint) (grant Grant) {
	for i, c := range d.Containers {
		given := ContainerGrant{Role: c.Role}
		for position, card := range n.Cards {
			if chosen[i]&(1<<position) != 0 {
				given.Cards = append(given.Cards, CardGrant{UUID: card.UUID, Load: c.Share.On(card.MemoryMiB)})
			}
		}
		grant = append(grant, given)
	}
	return grant
}

// livable checks the moment at which each container starts.
func livable(n *Node, d *Demand, chosen []uint) bool {
	for position, card := range n.Cards {
		for starting := range chosen {
			if chosen[starting]&(1<<position) == 0 {
				continue
			}
			use := card.Booked
			for other, set := range chosen[:starting+1] {
				if c := d.Containers[other]; set&(1<<position) != 0 && (other == starting || c.Role != Init) {
					use.Percent += c.Share.On(card.MemoryMiB).Percent
					use.MemoryMiB += c.Share.On(card.MemoryMiB).MemoryMiB
				}
			}
			takesAllCompute := d.Containers[starting].Share.On(card.MemoryMiB).Percent == 100
			if card.Booked.Percent == 100 || takesAllCompute && card.Booked.MemoryMiB > 0 {
				return false
			}
			if !card.Healthy || !d.accepts(&card) || use.Percent > 100 || use.MemoryMiB > card.MemoryMiB {
				return false
			}
		}
	}
	return true
}

func learned(policy Policy, nodes []Node, pods ...*Demand) *Index {
	index := NewIndex(policy)
	for _, node := range nodes {
		index.SetNode(node.Clone())
	}
	for i, pod := range pods {
		index.Observe(fmt.Sprint(i), pod)
	}
	return index
}

func TestFitsExactlyWhenBruteForceDoes(t *testing.T) {
	outcomes := map[Reason]int{}
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			node, demand := drawNode(t, "n"), drawDemand(t)
			model := learned(rapid.SampledFrom(Policies()).Draw(t, "policy"), []Node{node}, demand).Model()
			want := bruteForce(&node, demand, nil, nil)

			refusal := CheckCards(&node, demand)
			grant, chooseRefusal := chooseCards(&node, demand, model)
			if (refusal == nil) != want || (chooseRefusal == nil) != want {
				t.Fatalf("brute force fits: %t; CheckCards: %v; chooseCards: %v", want, refusal, chooseRefusal)
			}
			if !want {
				outcomes[refusal.Reason]++
				continue
			}
			chosen := make([]uint, len(grant))
			for i, container := range grant {
				for _, card := range container.Cards {
					chosen[i] |= 1 << card.Index
				}
				if got, asked := bits.OnesCount(chosen[i]), demand.Containers[i].Share.Cards; got != asked {
					t.Fatalf("container %d got %d distinct cards, and asked for %d", i, got, asked)
				}
			}
			if len(grant) != len(demand.Containers) || !livable(&node, demand, chosen) {
				t.Fatalf("the grant does not fit: %+v", grant)
			}
			if len(grant) > 2 {
				outcomes[0]++
			}
		}
	})
	if outcomes[0] < 20 || outcomes[ContainersTogether] < 20 {
		t.Errorf("too few hard cases were drawn: %v", outcomes)
	}
}

func TestNeverOverbooksAndReleaseUndoesBook(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := drawNode(t, "n")
		node := start.Clone()
		var held []Footprint
		t.Repeat(map[string]func(*rapid.T){
			"place": func(t *rapid.T) {
				if grant, refusal := chooseCards(&node, drawDemand(t), nil); refusal == nil {
					held = append(held, grant.Footprint())
					node.Book(grant.Footprint())
				}
			},
			"release": func(t *rapid.T) {
				if len(held) > 0 {
					i := rapid.IntRange(0, len(held)-1).Draw(t, "pod")
					node.Release(held[i])
					held = slices.Delete(held, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				for _, card := range node.Cards {
					if card.Booked.Percent > 100 || card.Booked.MemoryMiB > card.MemoryMiB {
						t.Fatalf("overbooked: %+v", card)
					}
				}
			},
		})
		for _, footprint := range held {
			node.Release(footprint)
		}
		if diff := cmp.Diff(start, node); diff != "" {
			t.Fatalf("after releasing everything (-want +got):\n%s", diff)
		}
	})
}

// The index caches aggressively. Whatever happened before, it must answer as a
// scan of all nodes would.
func TestIndexAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, nodes := NewIndex(rapid.SampledFrom(Policies()).Draw(t, "policy")), map[string]Node{}
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
		shape := rapid.SampledFrom([]*Demand{
			drawDemand(t), drawDemand(t), asks(percent(50)), asks(),
			asks(Share{Cards: 1}).byCount(), asks(percent(30)).choosing(Selector{NotUUIDs: []string{"a-0", "b-0"}}),
		})
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				node := drawNode(t, name.Draw(t, "node"))
				if len(node.Cards) == 0 && rapid.Bool().Draw(t, "plugin") {
					node.Plugin = withPlugin(2, rapid.Int64Range(0, 2).Draw(t, "taken")).Plugin
				}
				nodes[node.Name] = node
				index.SetNode(node.Clone())
			},
			"remove": func(t *rapid.T) {
				gone := name.Draw(t, "node")
				delete(nodes, gone)
				index.RemoveNode(gone)
			},
			"observe": func(t *rapid.T) { index.Observe(name.Draw(t, "pod"), shape.Draw(t, "shape")) },
			"forget":  func(t *rapid.T) { index.Forget(name.Draw(t, "pod")) },
			"ask":     func(t *rapid.T) { compareWithScan(t, index, nodes, shape.Draw(t, "shape")) },
			"ask under a quota": func(t *rapid.T) {
				demand := *shape.Draw(t, "shape")
				demand.Allowance = drawAllowance(t)
				compareWithScan(t, index, nodes, &demand)
			},
		})
	})
}

func compareWithScan(t *rapid.T, index *Index, nodes map[string]Node, demand *Demand) {
	var fitting []string
	var nearest *Refusal
	for _, node := range nodes {
		if refusal := Check(&node, demand); refusal == nil {
			fitting = append(fitting, node.Name)
		} else if refusal.Nearer(nearest) {
			nearest = refusal
		}
	}
	for range index.Candidates(demand) {
		break // a walk that is cut short must leave the ranking whole
	}
	got := slices.Collect(index.Candidates(demand))
	if diff := cmp.Diff(slices.Sorted(slices.Values(fitting)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Fatalf("candidates (-want +got):\n%s", diff)
	}
	// With several containers only some fits are priced, and which depends on the order of the cards.
	// A pod that names cards is ranked as if it took any.
	for i := 1; i < len(got) && len(demand.Containers) <= 1 && !demand.tellsMembersApart(); i++ {
		before, after := nodes[got[i-1]], nodes[got[i]]
		a, b := AddedCost(&before, demand, index.Model()), AddedCost(&after, demand, index.Model())
		if math.IsNaN(a+b) || index.policy.grade(a) > index.policy.grade(b+costResolution) {
			t.Fatalf("%s (%g) is ranked before %s (%g)", before.Name, a, after.Name, b)
		}
	}
	if len(fitting) == 0 {
		miss := index.Nearest(demand)
		if (miss == nil) != (nearest == nil) || miss != nil && (miss.stage() != nearest.stage() || miss.covered() != nearest.covered()) {
			t.Fatalf("nearest is %+v, and a scan finds %+v", miss, nearest)
		}
	}
}
