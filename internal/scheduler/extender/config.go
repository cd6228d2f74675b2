package extender

import (
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/textfile"
)

// nodeLabels maps each configured label that Stowage does not know to the known one of the same meaning.
type nodeLabels map[string]string

// readConfig reads what still counts in gpu-admission's configuration file: the
// labels that hold a node's model and pool.
func readConfig(path string) (nodeLabels, error) {
	data, err := textfile.ReadDocument(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	var config struct{ GPUModelLabel, GPUPoolLabel string }
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("--config: %s is not gpu-admission's JSON configuration: %w", textfile.Name(path), err)
	}
	labels := nodeLabels{config.GPUModelLabel: request.LabelGaiaModel, config.GPUPoolLabel: request.LabelGaiaPool}
	maps.DeleteFunc(labels, func(label, _ string) bool { return label == "" || request.KnowsLabel(label) })
	return labels, nil
}

// translate returns the node with those labels under the known names too.
func (l nodeLabels) translate(node *corev1.Node) *corev1.Node {
	for theirs, known := range l {
		if value, ok := node.Labels[theirs]; ok {
			node = new(*node)
			node.Labels = maps.Clone(node.Labels)
			node.Labels[known] = value
		}
	}
	return node
}
