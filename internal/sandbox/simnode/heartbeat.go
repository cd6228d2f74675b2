package simnode

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
)

// A kubelet renews its lease every 10 s. A thousand nodes doing so would take
// most of a core, so the interval grows with their number.
const (
	shortestInterval = 10 * time.Second
	longestInterval  = time.Minute
	intervalPerNode  = 50 * time.Millisecond
)

func (k *kubelets) heartbeat(ctx context.Context, node *corev1.Node) (time.Duration, error) {
	interval := min(max(time.Duration(k.count.Load())*intervalPerNode, shortestInterval), longestInterval)
	lease := coordinationac.Lease(node.Name, corev1.NamespaceNodeLease).
		WithOwnerReferences(metaac.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)).
		WithSpec(coordinationac.LeaseSpec().
			WithHolderIdentity(node.Name).
			WithLeaseDurationSeconds(int32(4 * interval / time.Second)).
			WithRenewTime(metav1.NowMicro()))
	_, err := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	if err == nil && !isReady(node) {
		node = node.DeepCopy()
		node.Status.Conditions = healthyConditions()
		_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	return wait.Jitter(interval, 0.25), err
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func healthyConditions() []corev1.NodeCondition {
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: "Simulated", LastHeartbeatTime: now, LastTransitionTime: now}
	}
	return []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse),
		condition(corev1.NodeReady, corev1.ConditionTrue),
	}
}
