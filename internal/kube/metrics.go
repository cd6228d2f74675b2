package kube

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// scrapePatience bounds a scrape's wait for a cache that is still being filled.
const scrapePatience = 5 * time.Second

// Gauge adds one sample to a scrape.
type Gauge func(desc *prometheus.Desc, value float64, labels ...string)

// Report reads gauges off a cache. It runs at each scrape, so an object's series go with the object.
type Report func(ctx context.Context, cache client.Reader, gauge Gauge) error

// ReportAsLeader adds a report to the manager's metrics once it leads, so that replicas do not repeat each other.
func ReportAsLeader(mgr manager.Manager, report Report) error {
	// A plain function is started on election, and a manager that loses its lease ends.
	return mgr.Add(manager.RunnableFunc(func(context.Context) error {
		return metrics.Registry.Register(collector{mgr.GetCache(), report})
	}))
}

type collector struct {
	cache  client.Reader
	report Report
}

// Describe sends nothing, which has the registry accept whatever is collected.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(samples chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	if err := c.report(ctx, c.cache, func(desc *prometheus.Desc, value float64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}); err != nil {
		// A failed scrape shows. Missing series would look like health.
		samples <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}
