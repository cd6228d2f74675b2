package render

import (
	"encoding/json"
	"maps"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

// file is a configuration without the extension points that it does not use.
// configv1 writes them all, and an older kube-scheduler refuses those that it does not know.
type file struct {
	configv1.KubeSchedulerConfiguration
	Profiles []fileProfile `json:"profiles"`
}

type fileProfile struct {
	configv1.KubeSchedulerProfile
	Plugins map[string]configv1.PluginSet `json:"plugins,omitempty"`
}

func (c *configuration) encode(kubeconfigPath string) ([]byte, error) {
	out := file{KubeSchedulerConfiguration: *c.KubeSchedulerConfiguration}
	out.ClientConnection.Kubeconfig = kubeconfigPath
	for _, profile := range c.Profiles {
		written := fileProfile{KubeSchedulerProfile: profile}
		plugins, err := json.Marshal(profile.Plugins)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(plugins, &written.Plugins); err != nil {
			return nil, err
		}
		maps.DeleteFunc(written.Plugins, func(_ string, set configv1.PluginSet) bool { return len(set.Enabled)+len(set.Disabled) == 0 })
		out.Profiles = append(out.Profiles, written)
	}
	return yaml.Marshal(out)
}
