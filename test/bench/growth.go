package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/request"
)

// purchase is what was bought, beside the cards that the pods on it asked for.
type purchase struct {
	nodes, cards int
	asked        float64
}

// auditGrowth checks, without the engine, that each node has room for the pods
// seated on it, that just the new nodes with pods are bought, and that no
// refused pod suits a group.
func auditGrowth(nodes table, running []*corev1.Pod, groups []decide.Group, queue table, growth *decide.Growth) (p purchase, err error) {
	rooms, err := roomsLeft(nodes, running)
	if err != nil {
		return p, err
	}
	asks, judged := map[string]ask{}, map[string]bool{}
	for _, row := range queue.rows {
		asks[row[0]] = askOf(queue, row)
	}
	for _, refusal := range growth.Refusals {
		judged[refusal.Pod.Name] = true
		for i := range groups {
			if newRoom(&groups[i]).fits(asks[refusal.Pod.Name]) {
				return p, fmt.Errorf("pod %s fits %s, and was refused: %s", refusal.Pod.Name, groups[i].Name, refusal.Message)
			}
		}
	}
	seated, used := map[string][]ask{}, map[string]int{}
	for _, seat := range growth.Seats {
		a := asks[seat.Pod.Name]
		judged[seat.Pod.Name], seated[seat.Node] = true, append(seated[seat.Node], a)
		if seat.Where == decide.OnPresentNode {
			continue
		}
		if p.asked += float64(a.cards*a.milli) / 1000; rooms[seat.Node] == nil {
			rooms[seat.Node] = newRoom(&groups[slices.IndexFunc(groups, func(g decide.Group) bool { return g.Name == seat.Group })])
			p.nodes, p.cards = p.nodes+1, p.cards+len(rooms[seat.Node].cards)
			used[seat.Group]++
		}
	}
	if verdicts := len(growth.Seats) + len(growth.Refusals); verdicts != len(asks) || len(judged) != len(asks) {
		return p, fmt.Errorf("%d verdicts on %d of %d pods", verdicts, len(judged), len(asks))
	}
	for node, pods := range seated {
		if rooms[node] == nil || !rooms[node].holds(pods) {
			return p, fmt.Errorf("%s does not have room for its %d pods", node, len(pods))
		}
	}
	bought := map[string]int{}
	for _, order := range growth.Purchases {
		bought[order.Group] += order.Nodes
	}
	if !maps.Equal(bought, used) {
		return p, fmt.Errorf("%v is bought, and %v has pods", bought, used)
	}
	return p, nil
}

func roomsLeft(nodes table, running []*corev1.Pod) (map[string]*room, error) {
	rooms := roomsOf(nodes)
	for _, pod := range running {
		grant, err := request.Grant(pod)
		if err != nil {
			return nil, err
		}
		r, requests := rooms[pod.Spec.NodeName], pod.Spec.Containers[0].Resources.Requests
		r.cpu, r.memory = r.cpu-int(requests.Cpu().MilliValue()), r.memory-int(requests.Memory().Value()>>20)
		for _, container := range grant {
			for _, card := range container.Cards {
				r.cards[card.Index] -= 10 * int(card.Percent)
			}
		}
	}
	return rooms, nil
}

func newRoom(g *decide.Group) *room {
	size := g.Template.Allocatable
	r := &room{cpu: int(size.Cpu().MilliValue()), memory: int(size.Memory().Value() >> 20)}
	for _, gpu := range g.Template.GPUs {
		r.model, r.cards = gpu.Model, append(r.cards, 1000)
	}
	return r
}

// holds searches for a way to fit all the pods at once, card by card.
func (r *room) holds(pods []ask) bool {
	cpu, memory := r.cpu, r.memory
	var shares []int
	for _, a := range pods {
		if !r.fits(a) {
			return false
		}
		cpu, memory, shares = cpu-a.cpu, memory-a.memory, append(shares, slices.Repeat([]int{a.milli}, a.cards)...)
	}
	slices.SortFunc(shares, func(a, b int) int { return cmp.Compare(b, a) })
	return min(cpu, memory) >= 0 && packs(shares, slices.Clone(r.cards))
}

func packs(shares, cards []int) bool {
	if len(shares) == 0 {
		return true
	}
	for i, left := range cards {
		// Of cards with the same room, one is enough to try.
		if left >= shares[0] && !slices.Contains(cards[:i], left) {
			if cards[i] -= shares[0]; packs(shares[1:], cards) {
				return true
			}
			cards[i] = left
		}
	}
	return false
}
