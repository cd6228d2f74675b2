package autoscaler

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"stowage.dev/stowage/api/v1alpha1"
)

var (
	registered = promauto.With(metrics.Registry)

	decisions = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "stowage_autoscaler_decisions_total", Help: "Decisions and their failures, as a NodeGroup's status lists them.",
	}, []string{"group", "action"})
	evictions = registered.NewCounter(prometheus.CounterOpts{
		Name: "stowage_autoscaler_evictions_total", Help: "Pods evicted from unneeded nodes.",
	})
	cloudErrors = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "stowage_autoscaler_cloud_errors_total", Help: "Calls to the cloud that failed.",
	}, []string{"kind"})
	unserved = registered.NewGaugeVec(prometheus.GaugeOpts{
		Name: "stowage_autoscaler_unserved_pods", Help: "Waiting pods for which no node is bought.",
	}, []string{"cause"})
	groupNodes = registered.NewGaugeVec(prometheus.GaugeOpts{
		Name: "stowage_autoscaler_group_nodes", Help: "A group's size, and how much of it is coming; and its headroom.",
	}, []string{"group", "count"})
	passSeconds = registered.NewHistogram(prometheus.HistogramOpts{
		Name: "stowage_autoscaler_decision_seconds", Help: "Time from reading the cluster to having a plan.",
	})
)

func recordGroups(groups []v1alpha1.NodeGroup) {
	groupNodes.Reset()
	for _, group := range groups {
		if status := group.Status; status.Cloud != nil {
			groupNodes.WithLabelValues(group.Name, "size").Set(float64(status.Size))
			groupNodes.WithLabelValues(group.Name, "coming").Set(float64(status.Coming))
			groupNodes.WithLabelValues(group.Name, "headroom").Set(float64(status.Headroom))
		}
	}
}
