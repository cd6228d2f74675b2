package quota

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

type reconciler struct {
	client.Client
	events events.EventRecorder
}

// Setup keeps the status of every GPUQuota current.
func Setup(mgr manager.Manager, recorder events.EventRecorder) error {
	if err := kube.ReportAsLeader(mgr, reportQuotas); err != nil {
		return err
	}
	r := &reconciler{mgr.GetClient(), recorder}
	affected := handler.EnqueueRequestsFromMapFunc(r.quotasAffectedBy)
	boundOrEnded := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
		return before.UID != after.UID || before.Spec.NodeName != after.Spec.NodeName || request.Finished(before) != request.Finished(after)
	}}
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.GPUQuota{}).
		Watches(&corev1.Pod{}, affected, builder.WithPredicates(boundOrEnded)).
		// These say which model a pod has, and what part of a card.
		Watches(&corev1.Node{}, affected, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.NodeInventory{}, affected).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

// quotasAffectedBy returns those of a pod's namespace, and all for a node.
func (r *reconciler) quotasAffectedBy(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	var quotas v1alpha1.GPUQuotaList
	if err := r.List(ctx, &quotas, client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list GPUQuotas")
	}
	for i := range quotas.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&quotas.Items[i])})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, quota *v1alpha1.GPUQuota) (result reconcile.Result, _ error) {
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(quota.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return result, err
	}
	used, err := Used(ctx, r, pods.Items)
	if err != nil {
		return result, err
	}
	before := quota.Status
	if quota.Status = statusOf(quota, used); equality.Semantic.DeepEqual(before, quota.Status) {
		return result, nil
	}
	if err := r.Status().Update(ctx, quota); apierrors.IsConflict(err) {
		return result, nil // the newer version is on its way, and is reconciled in turn
	} else if err != nil {
		return result, client.IgnoreNotFound(err)
	}
	now := meta.FindStatusCondition(quota.Status.Conditions, v1alpha1.ConditionWithinLimits)
	if now.Status == metav1.ConditionFalse && !meta.IsStatusConditionFalse(before.Conditions, now.Type) {
		r.events.Eventf(quota, nil, corev1.EventTypeWarning, now.Reason, "Accounting", "%.1000s", now.Message)
	}
	return result, nil
}
