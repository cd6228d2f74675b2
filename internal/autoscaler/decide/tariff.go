package decide

import "k8s.io/utils/ptr"

const (
	// coresPerCard makes the waste of a card worse than that of any node's CPU and memory.
	coresPerCard = 1000
	// gibPerCore is about the ratio at which clouds price the two.
	gibPerCore = 8
	// tieBreak is the price, too small to outweigh a real one, that puts the smaller of two equally priced nodes first.
	tieBreak = 1e-10
)

// bulk measures a node in cores. For the same pods, the least bulk is the least waste.
func (s size) bulk() float64 {
	return max(1, float64(s.cards)*coresPerCard+float64(s.MilliCPU)/milli+float64(s.MemoryBytes)/gib/gibPerCore)
}

// tariff is the price of a unit of bulk in a group that states no price: the
// highest among those that do, so that an unknown price never looks a bargain.
type tariff float64

func tariffOf(world *World, machines map[string]machine) (highest tariff) {
	for i := range world.Groups {
		if group := &world.Groups[i]; group.HourlyPrice != nil {
			if s := group.nodeSize(machines); s != (size{}) {
				highest = max(highest, tariff(*group.HourlyPrice/s.bulk()))
			}
		}
	}
	if highest == 0 {
		return 1
	}
	return highest
}

// cost is what nodes are compared by. It is never zero.
func (t tariff) cost(group *Group, s size) float64 {
	return ptr.Deref(group.HourlyPrice, 0) + t.perBulk(group)*s.bulk()
}

// perBulk is what waste costs in a group. Beside a price it only breaks ties.
func (t tariff) perBulk(group *Group) float64 {
	if group.HourlyPrice != nil {
		return tieBreak
	}
	return float64(t) + 2*tieBreak
}
