// Package handover moves a node's cards from a device plugin to Stowage, and back.
package handover

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

const byNode = "spec.nodeName"

type reconciler struct {
	client.Client
	// live bypasses the cache, which may lack a pod that has the plugin's cards.
	live   client.Reader
	events events.EventRecorder
}

// Setup removes a departed plugin's resources from managed nodes. The kubelet
// leaves them at zero for good, and fails the pods that ask for them.
func Setup(mgr manager.Manager, recorder events.EventRecorder) error {
	hasLeftovers := predicate.NewPredicateFuncs(func(obj client.Object) bool { return len(request.Leftovers(obj.(*corev1.Node))) > 0 })
	return builder.ControllerManagedBy(mgr).Named("handover").
		For(&corev1.Node{}, builder.WithPredicates(hasLeftovers)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(nodeOfPluginPod)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), &reconciler{mgr.GetClient(), mgr.GetAPIReader(), recorder}))
}

func nodeOfPluginPod(_ context.Context, obj client.Object) []reconcile.Request {
	if pod := obj.(*corev1.Pod); pod.Spec.NodeName != "" && request.Asks(pod, request.PluginResources()...) {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: pod.Spec.NodeName}}}
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, node *corev1.Node) (result reconcile.Result, _ error) {
	leftovers := request.Leftovers(node)
	if len(leftovers) == 0 {
		return result, nil
	}
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.MatchingFields{byNode: node.Name}); err != nil {
		return result, err
	}
	// The resources are all that tells the scheduler that such a pod has a card.
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return hasPluginCards(&pod) }); i >= 0 {
		r.events.Eventf(node, &pods.Items[i], corev1.EventTypeWarning, "CardsStillInUse", "Handover",
			"No card is handed out while pod %s has one from the departed device plugin; drain the node", client.ObjectKeyFromObject(&pods.Items[i]))
		return result, nil
	}

	if err := kube.RemoveNodeResources(ctx, r, node, leftovers); err != nil {
		return result, client.IgnoreNotFound(err)
	}
	r.events.Eventf(node, nil, corev1.EventTypeNormal, "PluginResourcesRemoved", "Handover", "Removed %v, which a departed device plugin had left", leftovers)
	return result, nil
}
