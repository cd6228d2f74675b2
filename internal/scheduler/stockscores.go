package scheduler

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// packingScores silences, for pods that ask for cards or pools, the scorers that
// would undo packing: those that favour empty nodes, and the spreading that every
// Deployment gets without asking.
type packingScores struct {
	framework.Framework
	// stockSpreading says that such spreading is by host and zone, and by no key of the profile's own.
	stockSpreading bool
}

func (p *Placer) packingScores(f framework.Framework) packingScores {
	return packingScores{Framework: f, stockSpreading: p.stockSpreading.Has(f.ProfileName())}
}

func (f packingScores) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	c, err := cycleOf(state)
	packed, spreadByDefault := err == nil && c.demand.WantsGrant(), len(pod.Spec.TopologySpreadConstraints) == 0
	if spreadByDefault && (packed || f.stockSpreading && inOneZone(nodes)) {
		pod = withoutZoneCounts(pod)
	}
	status := f.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
	if packed {
		skipped := sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation)
		if spreadByDefault {
			skipped.Insert(names.PodTopologySpread)
		}
		state.SetSkipScorePlugins(skipped.Union(state.GetSkipScorePlugins()))
	}
	return status
}

// withoutZoneCounts spares PodTopologySpread a look at every pod of the cluster. It counts only
// on the nodes that a pod selects, and no other stock plugin's PreScore reads the selector.
//
// Peers on each host are counted later. Within one zone, the zone's count would only water
// those down, so they weigh about as much as on nodes that have no zone.
func withoutZoneCounts(pod *corev1.Pod) *corev1.Pod {
	standIn := *pod
	standIn.Spec.NodeSelector = map[string]string{"no node has this label": ""}
	return &standIn
}

// inOneZone also holds for nodes that all have none.
func inOneZone(nodes []fwk.NodeInfo) bool {
	zone := func(info fwk.NodeInfo) string { return info.Node().Labels[corev1.LabelTopologyZone] }
	return !slices.ContainsFunc(nodes, func(info fwk.NodeInfo) bool { return zone(info) != zone(nodes[0]) })
}

func hasStockSpreading(profile *config.KubeSchedulerProfile) bool {
	return slices.ContainsFunc(profile.PluginConfig, func(plugin config.PluginConfig) bool {
		args, ok := plugin.Args.(*config.PodTopologySpreadArgs)
		return ok && args.DefaultingType == config.SystemDefaulting
	})
}
