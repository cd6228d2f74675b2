package template

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubernetes/pkg/util/taints"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/request"
)

const kubeletsTaints = "node.kubernetes.io/"

// Beginnings of the keys of taints that say how a node is doing, and not what it is for.
var (
	startupTaints = []string{
		corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "node.cilium.io/agent-not-ready",
		"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
	}
	statusTaints = []string{
		kubeletsTaints, "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
		v1alpha1.TaintUnneeded, v1alpha1.TaintRemoving, "DeletionCandidateOfClusterAutoscaler",
	}
)

// labelDiscoveredAt is GPU feature discovery's, and differs from node to node.
const labelDiscoveredAt = "nvidia.com/gfd.timestamp"

func among(prefixes []string, taint corev1.Taint) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
}

// Learn returns what the group's next node will share with this one. What
// [Furnish] added is left out, since the spec may change. The inventory may be nil.
func Learn(node *corev1.Node, inventory *v1alpha1.NodeInventory) *v1alpha1.ResolvedNode {
	seen := decide.TemplateOf(node, inventory)
	given := strings.Split(node.Annotations[v1alpha1.AnnotationFromTemplate], ",")
	for _, key := range append(given, labelDiscoveredAt) {
		delete(seen.Labels, key)
	}
	seen.Taints = slices.DeleteFunc(seen.Taints, func(t corev1.Taint) bool {
		return among(startupTaints, t) || among(statusTaints, t) || slices.Contains(given, taintID(t))
	})
	for i := range seen.GPUs {
		seen.GPUs[i].UUID, seen.GPUs[i].Healthy = madeUpUUID(i), true
	}
	seen.CPUPools = nil
	return seen
}

// Typical returns the last of the learnt nodes that have the most cards, with only the
// taints that all have. A template that promised too little would never be corrected.
func Typical(seen []*v1alpha1.ResolvedNode) *v1alpha1.ResolvedNode {
	cards := func(node *v1alpha1.ResolvedNode) int64 {
		return max(int64(len(node.GPUs)), node.Allocatable.Name(request.NvidiaGPU, resource.DecimalSI).Value())
	}
	best := seen[0]
	for _, node := range seen {
		if cards(node) >= cards(best) {
			best = node
		}
	}
	best = best.DeepCopy()
	for _, node := range seen {
		best.Taints = slices.DeleteFunc(best.Taints, func(t corev1.Taint) bool { return !taints.TaintExists(node.Taints, &t) })
	}
	return best
}

// Sound is false for a node that is cordoned, is short of disk or memory, or has only failed cards. The inventory may be nil.
func Sound(node *corev1.Node, inventory *v1alpha1.NodeInventory) bool {
	if inventory != nil && len(inventory.Status.GPUs) > 0 && !slices.ContainsFunc(inventory.Status.GPUs, func(card v1alpha1.GPU) bool { return card.Healthy }) {
		return false
	}
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, kubeletsTaints) })
}

// Ready reports whether the node's kubelet says so.
func Ready(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// Arrived reports whether a node can take the pods that it was bought for. A
// kubelet is ready minutes before the cards' driver is. The inventory and the
// template may be nil; gpuLabel is the cloud's.
func Arrived(node *corev1.Node, inventory *v1alpha1.NodeInventory, want *v1alpha1.ResolvedNode, gpuLabel string) bool {
	if !Ready(node) || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return among(startupTaints, t) }) {
		return false
	}
	if want == nil {
		want = &v1alpha1.ResolvedNode{}
	}
	if len(want.CPUPools) > 0 && (inventory == nil || len(inventory.Status.CPUPools) == 0) {
		return false
	}
	labelled := node.Labels[gpuLabel] != "" || node.Labels[request.LabelGKEAccelerator] != ""
	if node.Labels[v1alpha1.LabelManageGPUs] == "true" {
		return len(want.GPUs) == 0 && !labelled || inventory != nil && len(inventory.Status.GPUs) > 0 && !request.DiscoveryFails(inventory)
	}
	return !advertisesCards(want.Allocatable) && !labelled || advertisesCards(node.Status.Allocatable)
}

func advertisesCards(list corev1.ResourceList) bool {
	for name, amount := range list {
		if request.IsPluginResource(name) && !amount.IsZero() {
			return true
		}
	}
	return false
}
