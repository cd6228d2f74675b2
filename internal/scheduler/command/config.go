package command

import (
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/scheduler"
)

const leaseFlag = "leader-elect-resource-name"

// readConfigFile returns the file as written. kube-scheduler's own reader fills
// in defaults, which hide what was left out and depend on a version that has
// not been chosen yet.
func readConfigFile(path string) (*configv1.KubeSchedulerConfiguration, error) {
	written := &configv1.KubeSchedulerConfiguration{}
	if path == "" {
		return written, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(data, written); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return written, nil
}

// completeProfiles enables the plugin in the profiles that want it, and adds
// Stowage's profile if none does.
func completeProfiles(profiles []config.KubeSchedulerProfile, serveDefault bool) ([]config.KubeSchedulerProfile, error) {
	var missing []string
	if !slices.ContainsFunc(profiles, func(p config.KubeSchedulerProfile) bool { return scheduler.WantsPlugin(&p) }) {
		missing = append(missing, v1alpha1.SchedulerName)
	}
	if serveDefault && !slices.ContainsFunc(profiles, func(p config.KubeSchedulerProfile) bool {
		return p.SchedulerName == corev1.DefaultSchedulerName
	}) {
		missing = append(missing, corev1.DefaultSchedulerName)
	}
	for _, name := range missing {
		profile, err := scheduler.StockProfile(name)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, profile)
	}
	for i := range profiles {
		if scheduler.WantsPlugin(&profiles[i]) {
			scheduler.EnablePlugin(&profiles[i])
		}
	}
	return profiles, nil
}

// foldIgnoredResources adds what the extenders want ignored to each profile's
// own list. kube-scheduler would replace that list, and so drop the dialects.
func foldIgnoredResources(settings *config.KubeSchedulerConfiguration) {
	for _, extender := range settings.Extenders {
		for i := range extender.ManagedResources {
			if managed := &extender.ManagedResources[i]; managed.IgnoredByScheduler {
				managed.IgnoredByScheduler = false
				for j := range settings.Profiles {
					scheduler.IgnoreResource(&settings.Profiles[j], managed.Name)
				}
			}
		}
	}
}
