package render

import (
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"stowage.dev/stowage/api/v1alpha1"
)

// stockProfile has no scheduler name yet.
func stockProfile(name v1alpha1.SchedulerProfile) configv1.KubeSchedulerProfile {
	without := func(plugin string) configv1.PluginSet {
		return configv1.PluginSet{Disabled: []configv1.Plugin{{Name: plugin}}}
	}
	switch name {
	case v1alpha1.ProfileHighNodeUtilization:
		// The weight lets packing win over the default spreading of a Deployment's pods.
		score := without(names.NodeResourcesBalancedAllocation)
		score.Enabled = []configv1.Plugin{{Name: names.NodeResourcesFit, Weight: new(int32(5))}}
		return configv1.KubeSchedulerProfile{
			Plugins: &configv1.Plugins{PreScore: without(names.NodeResourcesBalancedAllocation), Score: score},
			PluginConfig: []configv1.PluginConfig{{Name: names.NodeResourcesFit, Args: runtime.RawExtension{
				Object: &configv1.NodeResourcesFitArgs{ScoringStrategy: &configv1.ScoringStrategy{Type: configv1.MostAllocated}},
			}}},
		}
	case v1alpha1.ProfileNoScoring:
		return configv1.KubeSchedulerProfile{Plugins: &configv1.Plugins{PreScore: without("*"), Score: without("*")}}
	}
	return configv1.KubeSchedulerProfile{}
}
