package extender

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/request"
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

// renames returns, for each configured label that Stowage does not know, the known one of the same meaning.
func (l nodeLabels) renames() map[string]string {
	renames := map[string]string{l.GPUModelLabel: request.LabelGaiaModel, l.GPUPoolLabel: request.LabelGaiaPool}
	maps.DeleteFunc(renames, func(label, _ string) bool { return label == "" || request.KnowsLabel(label) })
	return renames
}

// translate returns the node with those labels under the known names too.
func (l nodeLabels) translate(node *corev1.Node) *corev1.Node {
	for theirs, known := range l.renames() {
		if value, ok := node.Labels[theirs]; ok {
			node = new(*node)
			node.Labels = maps.Clone(node.Labels)
			node.Labels[known] = value
		}
	}
	return node
}
