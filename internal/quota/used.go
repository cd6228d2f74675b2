package quota

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Used sums what the bound ones of the pods hold. The reader should be a cache.
func Used(ctx context.Context, reader client.Reader, pods []corev1.Pod) (used placement.Usage, _ error) {
	for i := range pods {
		pod := &pods[i]
		held := request.HoldingOf(pod)
		if held.Empty() || pod.Spec.NodeName == "" || request.Finished(pod) {
			continue
		}
		// A pod may outlive both.
		node, inventory := &corev1.Node{}, &v1alpha1.NodeInventory{}
		for _, obj := range []client.Object{node, inventory} {
			if err := client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, obj, client.UnsafeDisableDeepCopy)); err != nil {
				return nil, err
			}
		}
		held.Charge(&used, node, inventory)
	}
	return used, nil
}
