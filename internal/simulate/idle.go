package simulate

import (
	"cmp"
	"maps"
	"slices"

	"stowage.dev/stowage/internal/placement"
)

// Idle is the GPU that stayed free for one cause.
type Idle struct {
	Cause string  `json:"cause"`
	Cards float64 `json:"cards"`
}

const unhealthy = placement.NoObstacle + 1

// causes say why the refused pods did not use a card's free part.
var causes = [...]string{
	placement.NoDemand:       "no pod was waiting for a card",
	placement.UnwantedModel:  "a model that no waiting pod accepts",
	placement.SmallRemainder: "remainder too small for any waiting pod",
	placement.FewFreeCards:   "too few free cards on one node",
	placement.FullPool:       "node lacks a CPU pool, or room in it",
	placement.FullNUMANode:   "no room on the card's NUMA node",
	placement.OutOfCPU:       "node out of CPU",
	placement.OutOfMemory:    "node out of memory",
	placement.NoObstacle:     "quotas, taints, affinity or other rules",
	unhealthy:                "card unhealthy",
}

func idleByCause(nodes []placement.Node, unserved map[string]*placement.Demand) []Idle {
	var percent [len(causes)]int64
	demands := slices.Collect(maps.Values(unserved))
	for _, node := range nodes {
		for i, card := range node.Cards {
			if free := card.Remainder(); !card.Healthy {
				percent[unhealthy] += free
			} else if free > 0 {
				percent[node.ObstacleTo(i, demands)] += free
			}
		}
	}
	idle := []Idle{}
	for cause, free := range percent {
		if free > 0 {
			idle = append(idle, Idle{causes[cause], inCards(free)})
		}
	}
	slices.SortStableFunc(idle, func(a, b Idle) int { return cmp.Compare(b.Cards, a.Cards) })
	return idle
}
