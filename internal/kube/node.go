package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// IsNodeReady is false also for a node that has not said.
func IsNodeReady(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// RemoveNodeResources takes what a departed plugin has left off a node's status.
// It fails if the node has changed, so that a plugin that has just come back does not lose them.
func RemoveNodeResources(ctx context.Context, c client.StatusClient, node *corev1.Node, names []corev1.ResourceName) error {
	before := LockedPatch(node.DeepCopy())
	for _, name := range names {
		delete(node.Status.Capacity, name)
		delete(node.Status.Allocatable, name)
	}
	return c.Status().Patch(ctx, node, before)
}
