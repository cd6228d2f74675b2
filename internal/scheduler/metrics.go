package scheduler

import (
	"maps"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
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
	strandedDesc = prometheus.NewDesc("stowage_gpu_stranded_cards",
		"Free parts of cards that no running or waiting pod could take, though one could if the node were empty.", []string{"model", "cause"}, nil)
	waitingDesc = prometheus.NewDesc("stowage_scheduler_waiting_pods",
		"Pods without a node, by how their last attempt ended.", []string{"reason"}, nil)
)

// Metrics returns the Placer's metrics, for a process to register once.
func (p *Placer) Metrics() []prometheus.Collector {
	return []prometheus.Collector{searches, bindsInDoubt, collector{p}}
}

// collector works on a copy of the cache. It leaves the index alone, whose lock
// scheduling needs, and which stands still while no pod is scheduled.
type collector struct{ placer *Placer }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{cardsDesc, allocatedDesc, strandedDesc, waitingDesc} {
		descs <- desc
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	var nodes []placement.Node
	for _, info := range c.placer.sched.Cache.Dump().Nodes {
		if info.Node() != nil {
			nodes = append(nodes, c.placer.ledger.node(info))
		}
	}
	s := scrape(metrics)
	s.cards(nodes)
	// A standby has tried no pod, and may not have seen them all.
	if !c.placer.leads.Load() {
		return
	}
	pods, err := c.placer.waitlist.pods.List(labels.Everything())
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(waitingDesc, err)
		return
	}
	s.stranded(nodes, workloadOf(pods))
	s.waiting(c.placer, pods)
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value float64, labelValues ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labelValues...)
}

func (s scrape) cards(nodes []placement.Node) {
	type kind struct{ model, healthy string }
	cards, allocated := map[kind]int{}, map[kind]int64{}
	for i := range nodes {
		for _, card := range nodes[i].Cards {
			k := kind{card.Model, strconv.FormatBool(card.Healthy)}
			cards[k]++
			allocated[k] += card.Allocated()
		}
	}
	for k, count := range cards {
		s.gauge(cardsDesc, float64(count), k.model, k.healthy)
		s.gauge(allocatedDesc, float64(allocated[k])/placement.WholeCard, k.model, k.healthy)
	}
}

func (s scrape) stranded(nodes []placement.Node, workload []*placement.Demand) {
	percents := map[string][placement.NoObstacle]int64{}
	for i := range nodes {
		for card, stranding := range nodes[i].Stranded(workload) {
			model := nodes[i].Cards[card].Model
			byCause := percents[model]
			byCause[stranding.By] += stranding.Percent
			percents[model] = byCause
		}
	}
	for model, byCause := range percents {
		// The earlier obstacles hold on an empty node too, so they strand nothing.
		for cause := placement.SmallRemainder; cause < placement.NoObstacle; cause++ {
			s.gauge(strandedDesc, float64(byCause[cause])/placement.WholeCard, model, cause.String())
		}
	}
}

// workloadOf returns the distinct demands for cards, of the same pods as `stowage top` takes.
func workloadOf(pods []*corev1.Pod) []*placement.Demand {
	shapes := map[string]*placement.Demand{}
	for _, pod := range pods {
		if pod.Spec.SchedulerName != v1alpha1.SchedulerName && !request.UsesOwnNames(pod) {
			continue
		}
		if demand, err := request.Demand(pod); err == nil && demand.WantsCards() {
			shapes[demand.Key()] = demand
		}
	}
	return slices.Collect(maps.Values(shapes))
}

func (s scrape) waiting(p *Placer, pods []*corev1.Pod) {
	counts := map[waitReason]int{}
	for _, pod := range pods {
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && p.profiles.Has(pod.Spec.SchedulerName) {
			counts[p.waitlist.reasonOf(pod)]++
		}
	}
	for _, reason := range waitReasons() {
		s.gauge(waitingDesc, float64(counts[reason]), string(reason))
	}
}
