package request

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// AnnotationHAMiNode is on the nodes of HAMi's device plugin, which serves no pod but those of HAMi's scheduler.
const AnnotationHAMiNode = "hami.io/node-nvidia-register"

// What NVIDIA's device plugin may advertise in place of whole cards.
const (
	nvidiaTimeSlice = "nvidia.com/gpu.shared"
	nvidiaMIGPrefix = "nvidia.com/mig-"
)

// PluginResources lists what device plugins advertise for whole or shared cards.
func PluginResources() []corev1.ResourceName { return slices.Clone(pluginResources) }

var pluginResources = []corev1.ResourceName{NvidiaGPU, nvidiaTimeSlice, VCudaCore, VCudaMemory}

// IsPluginResource reports whether a device plugin advertises cards, or parts of them, under the name.
func IsPluginResource(name corev1.ResourceName) bool {
	return slices.Contains(pluginResources, name) || strings.HasPrefix(string(name), nvidiaMIGPrefix)
}

// Node returns the engine's view of a node's cards, with nothing booked.
// The inventory may be nil.
func Node(node *corev1.Node, inventory *v1alpha1.NodeInventory) placement.Node {
	view := placement.Node{Name: node.Name, Pool: firstLabel(node, poolLabels)}
	if !hasPlugin(node) {
		view.Cards = managedCards(node, inventory)
		return view
	}
	view.Plugin = placement.Plugin{Present: true, Model: pluginModel(node, inventory)}
	if !RunsHAMi(node) {
		view.Plugin.Cards = limits(node.Status.Allocatable).get(NvidiaGPU).Value()
	}
	return view
}

// hasPlugin goes by capacity too, which the kubelet keeps while a plugin restarts.
func hasPlugin(node *corev1.Node) bool {
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name, amount := range list {
			if IsPluginResource(name) && !amount.IsZero() {
				return true
			}
		}
	}
	return false
}

// RunsHAMi reports whether the node has [AnnotationHAMiNode].
func RunsHAMi(node *corev1.Node) bool {
	_, ok := node.Annotations[AnnotationHAMiNode]
	return ok
}

func optedIn(node *corev1.Node) bool { return node.Labels[v1alpha1.LabelManageGPUs] == "true" }

func managedCards(node *corev1.Node, inventory *v1alpha1.NodeInventory) []placement.Card {
	if inventory == nil || !optedIn(node) {
		return nil
	}
	cards := make([]placement.Card, 0, len(inventory.Status.GPUs))
	for _, gpu := range inventory.Status.GPUs {
		if !gpu.MIG {
			cards = append(cards, placement.Card{
				UUID: gpu.UUID, Index: int(gpu.Index), Model: gpu.Model, MemoryMiB: gpu.MemoryMiB,
				NUMA: numaOf(gpu, inventory.Status.CPUTopology), Healthy: gpu.Healthy && !DiscoveryFails(inventory),
			})
		}
	}
	slices.SortFunc(cards, func(a, b placement.Card) int { return cmp.Compare(a.Index, b.Index) })
	return cards
}

// DiscoveryFails reports whether the agent cannot see the node's hardware, as
// during a driver upgrade. The inventory then lists the cards as they last were.
func DiscoveryFails(inventory *v1alpha1.NodeInventory) bool {
	return meta.IsStatusConditionFalse(inventory.Status.Conditions, v1alpha1.ConditionReady)
}

func numaOf(gpu v1alpha1.GPU, topology []v1alpha1.NUMACores) int {
	switch {
	case len(topology) == 1: // such machines seldom say where a card is
		return int(topology[0].NUMANode)
	case gpu.NUMANode != nil:
		return int(*gpu.NUMANode)
	}
	return placement.UnknownNUMA
}

// Leftovers returns the resources of a departed device plugin that a managed
// node still lists, at zero. The kubelet fails a pod that asks for one.
func Leftovers(node *corev1.Node) (names []corev1.ResourceName) {
	if !optedIn(node) || hasPlugin(node) {
		return nil
	}
	for _, name := range pluginResources {
		if limits(node.Status.Capacity).has(name) || limits(node.Status.Allocatable).has(name) {
			names = append(names, name)
		}
	}
	return names
}

// Cards returns how many cards a node has and their model, whoever hands them out. The inventory may be nil.
func Cards(node *corev1.Node, inventory *v1alpha1.NodeInventory) (count int, model string) {
	if inventory != nil && len(inventory.Status.GPUs) > 0 {
		return len(inventory.Status.GPUs), inventory.Status.GPUs[0].Model
	}
	labelled, _ := strconv.Atoi(node.Labels[LabelNvidiaCount])
	// Time-slicing and HAMi advertise more cards than there are, so the label comes first.
	count = cmp.Or(max(0, labelled), len(VCudaCards(node, "")), int(limits(node.Status.Capacity).get(NvidiaGPU).Value()))
	if count == 0 {
		return 0, ""
	}
	return count, pluginModel(node, inventory)
}

func pluginModel(node *corev1.Node, inventory *v1alpha1.NodeInventory) string {
	model := Model(firstLabel(node, givenModelLabels))
	if model == "" && inventory != nil && len(inventory.Status.GPUs) > 0 {
		return inventory.Status.GPUs[0].Model
	}
	return cmp.Or(model, Model(firstLabel(node, discoveredModelLabels)), placement.UnknownModel)
}

// pluginCardMiB is the memory of each of a device plugin's cards, or 0 if nothing says.
func pluginCardMiB(node *corev1.Node, inventory *v1alpha1.NodeInventory) int64 {
	if cards := VCudaCards(node, ""); len(cards) > 0 {
		return cards[0].MemoryMiB
	}
	if inventory != nil && len(inventory.Status.GPUs) > 0 {
		return inventory.Status.GPUs[0].MemoryMiB
	}
	labelled, _ := strconv.ParseInt(node.Labels[LabelNvidiaMemory], 10, 64)
	return min(max(0, labelled), v1alpha1.MaxGPUMemoryMiB)
}
