package autoscaler

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/kube"
)

var (
	decisions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "stowage_autoscaler_decisions_total", Help: "Decisions and their failures, as a NodeGroup's status lists them.",
	}, []string{"group", "action"})
	evictions = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "stowage_autoscaler_evictions_total", Help: "Pods evicted from unneeded nodes.",
	})
	cloudErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "stowage_autoscaler_cloud_errors_total", Help: "Calls to the cloud that failed.",
	}, []string{"kind"})
	unserved = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "stowage_autoscaler_unserved_pods", Help: "Waiting pods for which no node is bought.",
	}, []string{"cause"})
	passSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "stowage_autoscaler_decision_seconds", Help: "Time from reading the cluster to having a plan.",
	})

	nodesDesc = prometheus.NewDesc("stowage_autoscaler_group_nodes",
		"A group's size, and how much of it is coming; and its headroom.", []string{"group", "count"}, nil)
	minDesc = prometheus.NewDesc("stowage_autoscaler_group_min_nodes",
		"The size below which a group is not shrunk.", []string{"group"}, nil)
	maxDesc = prometheus.NewDesc("stowage_autoscaler_group_max_nodes",
		"The size beyond which a group is not grown.", []string{"group"}, nil)
	costDesc = prometheus.NewDesc("stowage_autoscaler_group_hourly_cost",
		"A group's size times the hourly price of a node, if that is known.", []string{"group"}, nil)
)

// A counter's series exist before they are needed, since Prometheus sees no increase in one that appears at 1.
var (
	errorKinds = []cloud.Kind{
		cloud.Unavailable, cloud.Unconfirmed, cloud.Unauthorized, cloud.NotFound, cloud.Changed,
		cloud.Refused, cloud.OutOfCapacity, cloud.Failed, cloud.Unsupported,
	}
	scalingActions = []v1alpha1.ScalingAction{
		v1alpha1.ActionScaleUp, v1alpha1.ActionScaleUpFailed, v1alpha1.ActionDrain, v1alpha1.ActionDrainCancelled,
		v1alpha1.ActionScaleDown, v1alpha1.ActionScaleDownFailed, v1alpha1.ActionCleanUp, v1alpha1.ActionCleanUpFailed, v1alpha1.ActionDryRun,
	}
)

// registerMetrics is not left to init, since the binary's other commands serve the same registry.
func registerMetrics(mgr manager.Manager) error {
	metrics.Registry.MustRegister(decisions, evictions, cloudErrors, unserved, passSeconds)
	for _, kind := range errorKinds {
		cloudErrors.WithLabelValues(string(kind))
	}
	return kube.ReportAsLeader(mgr, reportGroups)
}

func startCountingDecisions(groups []v1alpha1.NodeGroup) {
	for i := range groups {
		for _, action := range scalingActions {
			decisions.WithLabelValues(groups[i].Name, string(action))
		}
	}
}

func reportGroups(ctx context.Context, cache client.Reader, gauge kube.Gauge) error {
	var groups v1alpha1.NodeGroupList
	if err := cache.List(ctx, &groups); err != nil {
		return err
	}
	for i := range groups.Items {
		name, status := groups.Items[i].Name, &groups.Items[i].Status
		if status.Cloud == nil {
			continue
		}
		gauge(nodesDesc, float64(status.Size), name, "size")
		gauge(nodesDesc, float64(status.Coming), name, "coming")
		gauge(nodesDesc, float64(status.Headroom), name, "headroom")
		if status.MinSize != nil && status.MaxSize != nil {
			gauge(minDesc, float64(*status.MinSize), name)
			gauge(maxDesc, float64(*status.MaxSize), name)
		}
		if price, err := strconv.ParseFloat(status.HourlyPrice, 64); err == nil {
			gauge(costDesc, price*float64(status.Size), name)
		}
	}
	return nil
}
