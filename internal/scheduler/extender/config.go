package extender

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// nodeLabels is what still counts in gpu-admission's configuration file: the
// labels that hold a node's model and pool.
type nodeLabels struct{ GPUModelLabel, GPUPoolLabel string }

func readConfig(path string) (labels nodeLabels, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return labels, fmt.Errorf("--config: %w", err)
	}
	if err := json.Unmarshal(data, &labels); err != nil {
		return labels, fmt.Errorf("--config: %s is not gpu-admission's JSON configuration: %w", path, err)
	}
	return labels, nil
}

// translate returns the node with those labels under Stowage's names, unless it has these.
func (l nodeLabels) translate(node *corev1.Node) *corev1.Node {
	if node.Labels[l.GPUModelLabel]+node.Labels[l.GPUPoolLabel] == "" {
		return node
	}
	translated := *node
	translated.Labels = maps.Clone(node.Labels)
	for ours, theirs := range map[string]string{v1alpha1.LabelGPUModel: l.GPUModelLabel, v1alpha1.LabelGPUPool: l.GPUPoolLabel} {
		translated.Labels[ours] = cmp.Or(node.Labels[ours], node.Labels[theirs])
	}
	return &translated
}
