// Package policy translates the scheduler Policy of Kubernetes 1.22 and earlier
// into a KubeSchedulerConfiguration.
package policy

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Translate takes a Policy in JSON or YAML. The configuration is not defaulted,
// and has the extenders and one profile, without a name. The notes say what has
// no counterpart, or only a similar one.
func Translate(policy []byte) (config *configv1.KubeSchedulerConfiguration, notes []string, err error) {
	old, err := decode(policy)
	if err != nil {
		return nil, nil, err
	}
	t := &translation{}
	if err := t.addPredicates(old.Predicates); err != nil {
		return nil, nil, err
	}
	if err := t.addPriorities(old.Priorities); err != nil {
		return nil, nil, err
	}
	if err := t.addExtenders(old.Extenders); err != nil {
		return nil, nil, err
	}
	if t.labels.AddedAffinity != nil {
		t.configure(names.NodeAffinity, &t.labels)
	}
	switch weight := old.HardPodAffinitySymmetricWeight; {
	case weight < 0 || weight > 100:
		return nil, nil, fmt.Errorf("hardPodAffinitySymmetricWeight is %d; give a number from 1 to 100", weight)
	case weight > 0: // 0 stood for the default
		t.configure(names.InterPodAffinity, &configv1.InterPodAffinityArgs{HardPodAffinityWeight: &weight})
	}
	if old.AlwaysCheckAllPredicates {
		t.note("alwaysCheckAllPredicates has no counterpart: an event gives only the first reason for which each node refuses a pod")
	}
	config = &configv1.KubeSchedulerConfiguration{
		TypeMeta:  metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: "KubeSchedulerConfiguration"},
		Profiles:  []configv1.KubeSchedulerProfile{{Plugins: &t.plugins, PluginConfig: t.arguments}},
		Extenders: t.extenders,
	}
	if err := validate(config); err != nil {
		return nil, nil, fmt.Errorf("the scheduler would refuse the translation, so correct this value in the Policy: %w", err)
	}
	return config, t.notes, nil
}

// translation is a profile in the making.
type translation struct {
	plugins   configv1.Plugins
	arguments []configv1.PluginConfig
	extenders []configv1.Extender
	notes     []string
	// labels is filled by predicates and priorities alike.
	labels configv1.NodeAffinityArgs
}

func (t *translation) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (t *translation) configure(plugin string, args runtime.Object) {
	args.GetObjectKind().SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind(plugin + "Args"))
	t.arguments = append(t.arguments, configv1.PluginConfig{Name: plugin, Args: runtime.RawExtension{Object: args}})
}

// validate leaves to kube-scheduler the values that pass through unchanged.
func validate(config *configv1.KubeSchedulerConfiguration) error {
	defaulted, internal := config.DeepCopy(), &schedulerconfig.KubeSchedulerConfiguration{}
	scheme.Scheme.Default(defaulted)
	if err := scheme.Scheme.Convert(defaulted, internal, nil); err != nil {
		return err
	}
	// The validation of the whole misses this plugin, which fails only as the scheduler starts.
	for _, plugin := range internal.Profiles[0].PluginConfig {
		if args, ok := plugin.Args.(*schedulerconfig.NodeResourcesFitArgs); ok {
			if err := validation.ValidateNodeResourcesFitArgs(nil, args); err != nil {
				return err
			}
		}
	}
	internal.APIVersion = config.APIVersion
	return validation.ValidateKubeSchedulerConfiguration(internal)
}
