package placement

import (
	"fmt"
	"slices"
)

// Obstacle is what keeps a pod from a card's free part. Obstacles are ordered by
// how far the pod got, and a card takes that of the pod that got furthest.
type Obstacle uint8

// The obstacles.
const (
	NoDemand Obstacle = iota
	UnwantedModel
	SmallRemainder
	FewFreeCards
	FullPool
	FullNUMANode
	OutOfCPU
	OutOfMemory
	// NoObstacle is for a pod that the engine would let have the card.
	NoObstacle
)

// ObstacleTo returns what keeps the demands from one of the node's cards.
func (n *Node) ObstacleTo(card int, demands []*Demand) Obstacle {
	furthest := NoDemand
	for i := 0; i < len(demands) && furthest != NoObstacle; i++ {
		furthest = max(furthest, n.obstacle(card, demands[i]))
	}
	return furthest
}

func (n *Node) obstacle(at int, demand *Demand) Obstacle {
	card := &n.Cards[at]
	if !demand.accepts(card) {
		return UnwantedModel
	}
	if !slices.ContainsFunc(demand.Containers, func(c Container) bool { return card.hasRoomFor(c.Share) }) {
		return SmallRemainder
	}
	switch refusal := Check(n, demand); {
	case refusal == nil:
		return NoObstacle
	case refusal.Ask.Pool != "":
		return FullPool
	case refusal.Reason == NeverAligned, refusal.Reason == NotAligned:
		return FullNUMANode
	case refusal.Reason == CPU:
		return OutOfCPU
	case refusal.Reason == Memory:
		return OutOfMemory
	}
	return FewFreeCards
}

// Stranding is a card's free part that is lost to what the node holds.
type Stranding struct {
	// Percent is 0 or the card's remainder.
	Percent int64
	By      Obstacle
}

// Stranded returns an entry for each card. Its free part is stranded if none of
// the workload's pods could take any of it now, though one could if the node were
// empty. So a card that is unhealthy, or that nothing asks for, is not.
func (n *Node) Stranded(workload []*Demand) []Stranding {
	stranded, empty := make([]Stranding, len(n.Cards)), n.emptied()
	empty.Free = empty.Allocatable
	for i := range n.Cards {
		if card := &n.Cards[i]; card.Healthy && card.Remainder() > 0 && n.ObstacleTo(i, workload) != NoObstacle {
			for _, demand := range workload {
				if by := n.obstacle(i, demand); by > stranded[i].By && empty.obstacle(i, demand) == NoObstacle {
					stranded[i] = Stranding{card.Remainder(), by}
				}
			}
		}
	}
	return stranded
}

var obstacleNames = []string{"NoDemand", "UnwantedModel", "SmallRemainder", "FewFreeCards", "FullPool", "FullNUMANode", "OutOfCPU", "OutOfMemory", "NoObstacle"}

// String names the obstacle for programs.
func (o Obstacle) String() string { return obstacleNames[o] }

// MarshalText is [Obstacle.String].
func (o Obstacle) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText undoes [Obstacle.MarshalText].
func (o *Obstacle) UnmarshalText(text []byte) error {
	i := slices.Index(obstacleNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is none of the obstacles %v", text, obstacleNames)
	}
	*o = Obstacle(i)
	return nil
}
