package request

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// What GPU feature discovery says of a node's cards.
const (
	LabelNvidiaCount   = "nvidia.com/gpu.count"
	LabelNvidiaProduct = "nvidia.com/gpu.product"
	LabelNvidiaMemory  = "nvidia.com/gpu.memory"
)

// The labels that gpu-quota-admission was shipped with.
const (
	LabelGaiaModel = "gaia.tencent.com/gpu-model"
	LabelGaiaPool  = "gaia.tencent.com/gpu-pool"
)

// The labels in which clouds name a node's cards.
const (
	LabelGKEAccelerator = "cloud.google.com/gke-accelerator"
	LabelMagnumGPU      = "magnum.openstack.org/gpu"
)

// In each list the first label that a node has counts.
var (
	// Imported quotas refer to these, which may be written by hand, so they come before what is discovered.
	givenModelLabels      = []string{LabelGaiaModel, "tkestack.io/gpu-model"}
	discoveredModelLabels = []string{v1alpha1.LabelGPUModel, LabelNvidiaProduct, LabelMagnumGPU, LabelGKEAccelerator}
	poolLabels            = []string{v1alpha1.LabelGPUPool, LabelGaiaPool, "tkestack.io/gpu-pool"}
)

// KnowsLabel reports whether a node's model or pool is read from the label.
func KnowsLabel(key string) bool {
	return slices.Contains(slices.Concat(givenModelLabels, discoveredModelLabels, poolLabels), key)
}

func firstLabel(node *corev1.Node, keys []string) string {
	for _, key := range keys {
		if value := node.Labels[key]; value != "" {
			return value
		}
	}
	return ""
}

// Model turns a product name, such as "NVIDIA A100-SXM4-40GB" or "Tesla-T4", into a model.
func Model(product string) string {
	// Time-slicing appends to the product's name.
	words := strings.FieldsFunc(strings.TrimSuffix(product, "-SHARED"), func(r rune) bool { return r == ' ' || r == '-' })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return strings.EqualFold(word, "NVIDIA") || strings.EqualFold(word, "Tesla")
	}), "-")
}
