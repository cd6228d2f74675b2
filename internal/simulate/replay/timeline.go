package replay

import (
	"math"
	"time"

	"stowage.dev/stowage/internal/placement"
)

// Timeline is what a run was paying for at each time.
type Timeline struct {
	Nodes, Cards, CPUs Series
	// HourlyPrice counts only the groups that have one.
	HourlyPrice Series
}

// lease is the time for which a node was paid.
type lease struct {
	*group
	from, to time.Duration
}

func timelineOf(leases []lease) Timeline {
	const priceUnits = 1e9
	nodes, cards, cpus, price := changes{}, changes{}, changes{}, changes{}
	for _, l := range leases {
		nodes.add(l.from, l.to, 1)
		cards.add(l.from, l.to, l.size.gpu)
		cpus.add(l.from, l.to, l.size.milliCPU)
		if l.HourlyPrice != nil {
			price.add(l.from, l.to, int64(math.Round(*l.HourlyPrice*priceUnits)))
		}
	}
	return Timeline{nodes.series(1), cards.series(placement.WholeCard), cpus.series(placement.OneCPU), price.series(priceUnits)}
}

func (s *scenario) demand() Series {
	cards := changes{}
	for _, t := range s.tasks {
		from := t.pod.CreationTimestamp.Sub(s.tasks[0].pod.CreationTimestamp.Time)
		cards.add(from, from+t.lifetime, t.size.gpu)
	}
	return cards.series(placement.WholeCard)
}
