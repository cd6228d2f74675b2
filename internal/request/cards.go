package request

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// Cards returns the cards that Stowage may hand out on a node, by index and
// with nothing booked. There are none unless the node has opted in and has an
// inventory.
func Cards(node *corev1.Node, inventory *v1alpha1.NodeInventory) []placement.Card {
	if inventory == nil || node.Labels[v1alpha1.LabelManageGPUs] != "true" {
		return nil
	}
	cards := make([]placement.Card, len(inventory.Status.GPUs))
	for i, gpu := range inventory.Status.GPUs {
		cards[i] = placement.Card{UUID: gpu.UUID, Index: int(gpu.Index), Model: gpu.Model, MemoryMiB: gpu.MemoryMiB, Healthy: gpu.Healthy}
	}
	slices.SortFunc(cards, func(a, b placement.Card) int { return cmp.Compare(a.Index, b.Index) })
	return cards
}
