package scheduler

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// preScores keeps the pod that the stock plugins would be given.
type preScores struct {
	framework.Framework
	pod *corev1.Pod
}

func (p *preScores) RunPreScorePlugins(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	p.pod = pod
	return nil
}

func TestPeersAreCountedWhereverTheCountCouldMatter(t *testing.T) {
	byRack := []corev1.TopologySpreadConstraint{{TopologyKey: "rack", MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway}}
	for name, c := range map[string]struct {
		zones            []string
		ofPod, ofProfile []corev1.TopologySpreadConstraint
		want             bool
	}{
		"no zones":              {zones: []string{"", ""}},
		"one zone":              {zones: []string{"east", "east"}},
		"two zones":             {zones: []string{"east", "east", "west"}, want: true},
		"a node without a zone": {zones: []string{"east", ""}, want: true},
		"the pod's own key":     {zones: []string{"east", "east"}, ofPod: byRack, want: true},
		"the profile's own key": {zones: []string{"east", "east"}, ofProfile: byRack, want: true},
	} {
		profile, err := StockProfile("any")
		if err != nil {
			t.Fatal(err)
		}
		for _, plugin := range profile.PluginConfig {
			if args, ok := plugin.Args.(*config.PodTopologySpreadArgs); ok && c.ofProfile != nil {
				args.DefaultingType, args.DefaultConstraints = config.ListDefaulting, c.ofProfile
			}
		}
		var nodes []fwk.NodeInfo
		for _, zone := range c.zones {
			info := framework.NewNodeInfo()
			info.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}}})
			nodes = append(nodes, info)
		}
		stock, pod := &preScores{}, &corev1.Pod{Spec: corev1.PodSpec{TopologySpreadConstraints: c.ofPod}}
		packingScores{stock, hasStockSpreading(&profile)}.RunPreScorePlugins(t.Context(), framework.NewCycleState(), pod, nodes)
		if counted := stock.pod == pod; counted != c.want || pod.Spec.NodeSelector != nil {
			t.Errorf("%s: counted is %t, and the pod's own selector is %v", name, counted, pod.Spec.NodeSelector)
		}
	}
}
