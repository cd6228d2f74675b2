package scheduler

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"stowage.dev/stowage/internal/placement"
)

var (
	searches = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "stowage_scheduler_searches_total",
		Help: "Attempts to schedule a pod, by the search that settled them: cheapest-first or stock.",
	}, []string{"search"})
	bindsInDoubt = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "stowage_scheduler_binds_in_doubt",
		Help: "Binds whose outcome is not known yet, and whose shares are held.",
	})
	cardsDesc = prometheus.NewDesc("stowage_gpu_cards",
		"Cards that Stowage manages.", []string{"model", "healthy"}, nil)
	allocatedDesc = prometheus.NewDesc("stowage_gpu_allocated_cards",
		"Cards granted to pods. A card counts by the larger of its compute and memory in use.", []string{"model", "healthy"}, nil)
)

// Metrics returns the Placer's metrics, for a process to register once.
func (p *Placer) Metrics() []prometheus.Collector {
	return []prometheus.Collector{searches, bindsInDoubt, cardCollector{p}}
}

// cardCollector reads the cache and not the index, which stands still while no
// pod is scheduled, and so always on a standby.
type cardCollector struct{ placer *Placer }

func (cardCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- cardsDesc
	descs <- allocatedDesc
}

func (c cardCollector) Collect(metrics chan<- prometheus.Metric) {
	type kind struct{ model, healthy string }
	cards, allocated := map[kind]int{}, map[kind]int64{}
	for _, info := range c.placer.sched.Cache.Dump().Nodes {
		if info.Node() == nil {
			continue
		}
		for _, card := range c.placer.ledger.node(info).Cards {
			k := kind{card.Model, strconv.FormatBool(card.Healthy)}
			cards[k]++
			allocated[k] += card.Allocated()
		}
	}
	for k, count := range cards {
		metrics <- prometheus.MustNewConstMetric(cardsDesc, prometheus.GaugeValue, float64(count), k.model, k.healthy)
		metrics <- prometheus.MustNewConstMetric(allocatedDesc, prometheus.GaugeValue, float64(allocated[k])/placement.WholeCard, k.model, k.healthy)
	}
}
