package decide

import (
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// TemplateOf returns a copy of a node, without its hostname. The inventory may be nil.
func TemplateOf(node *corev1.Node, inventory *v1alpha1.NodeInventory) *v1alpha1.ResolvedNode {
	shared := v1alpha1.ResolvedNode{Labels: node.Labels, Taints: node.Spec.Taints, Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable}
	if inventory != nil {
		shared.GPUs, shared.CPUTopology, shared.CPUPools = inventory.Status.GPUs, inventory.Status.CPUTopology, inventory.Status.CPUPools
	}
	template := shared.DeepCopy()
	delete(template.Labels, corev1.LabelHostname)
	return template
}
