package policy

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

// Marshal writes a translation as YAML, without the sections that it leaves
// unset. Those include extension points that an older scheduler refuses, even empty.
func Marshal(config *configv1.KubeSchedulerConfiguration) ([]byte, error) {
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
	if err != nil {
		return nil, err
	}
	delete(tree, "leaderElection")
	delete(tree, "clientConnection")
	prune(tree)
	return yaml.Marshal(tree)
}

// prune removes the empty objects within a value, and reports whether the value is one itself.
func prune(value any) (empty bool) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool { return prune(field) })
		return len(value) == 0
	case []any:
		for _, item := range value {
			prune(item)
		}
	}
	return false
}
