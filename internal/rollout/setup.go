package rollout

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/rollout/adoption"
)

const (
	workers = 4
	// longestPass ends a wait for a cache that has lost a write.
	longestPass = 2 * time.Minute
	// A failed pass is soon tried again: pods may be missing.
	shortestRetry, longestRetry = 50 * time.Millisecond, 30 * time.Second
	// gatherFor is how long news of room is collected before the Rollouts that wait for some look again.
	gatherFor = 500 * time.Millisecond

	byWaiting = "waitsForRoom"
)

// Setup runs every Rollout.
func Setup(ctx context.Context, mgr manager.Manager, recorder events.EventRecorder) error {
	cache := mgr.GetCache()
	// A step that did not see the last one's pods would create them again.
	consistent, err := client.New(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		Cache: &client.CacheOptions{Reader: cache, EnableReadYourWritesConsistency: new(true)},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		cache.IndexField(ctx, &corev1.Pod{}, byRollout, rolloutOf),
		cache.IndexField(ctx, &v1alpha1.Rollout{}, byWaiting, waitsForRoom),
		kube.ReportAsLeader(mgr, reportRollouts),
	); err != nil {
		return err
	}
	r := &reconciler{
		Client: consistent, live: mgr.GetAPIReader(), events: recorder,
		handover: adoption.New(consistent, mgr.GetAPIReader(), recorder), confirmed: utilcache.NewExpiring(),
	}
	always := func(_, _ client.Object) bool { return true }
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Rollout{}).Owns(&corev1.Pod{}).Owns(&appsv1.ControllerRevision{}).
		Watches(&corev1.Pod{}, wakeWaiting(cache, podMakesRoom)).
		Watches(&corev1.Node{}, wakeWaiting(cache, nodeMakesRoom)).
		Watches(&corev1.ResourceQuota{}, wakeWaiting(cache, always)).
		Watches(&v1alpha1.NodeInventory{}, wakeWaiting(cache, always)).
		Watches(&v1alpha1.GPUQuota{}, wakeWaiting(cache, always)).
		Watches(&v1alpha1.NodeGroup{}, wakeWaiting(cache, always)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: longestPass,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](shortestRetry, longestRetry),
		}).
		Complete(reconcile.AsReconciler(consistent, r))
}

func waitsForRoom(obj client.Object) []string {
	status := &obj.(*v1alpha1.Rollout).Status
	stalled := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
	if status.Phase == v1alpha1.PhaseBlocked || stalled != nil && stalled.Reason == v1alpha1.ReasonNodeComing {
		return []string{"true"}
	}
	return nil
}

// wakeWaiting has the Rollouts that wait for room look again, after a deletion
// or a change that may have made some. Before is nil for a new object.
func wakeWaiting(cache client.Reader, makesRoom func(before, after client.Object) bool) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(ctx context.Context, q queue) {
		var waiting v1alpha1.RolloutList
		if err := cache.List(ctx, &waiting, client.MatchingFields{byWaiting: "true"}, client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list Rollouts")
		}
		for i := range waiting.Items {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&waiting.Items[i])}, gatherFor)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList && makesRoom(nil, e.Object) {
				wake(ctx, q)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if makesRoom(e.ObjectOld, e.ObjectNew) {
				wake(ctx, q)
			}
		},
		DeleteFunc: func(ctx context.Context, _ event.DeleteEvent, q queue) { wake(ctx, q) },
	}
}

func podMakesRoom(oldObj, newObj client.Object) bool {
	before, _ := oldObj.(*corev1.Pod)
	after := newObj.(*corev1.Pod)
	return before != nil && (request.Finished(after) && !request.Finished(before) ||
		before.Status.NominatedNodeName != "" && after.Status.NominatedNodeName == "" && after.Spec.NodeName == "")
}

func nodeMakesRoom(oldObj, newObj client.Object) bool {
	before, _ := oldObj.(*corev1.Node)
	after := newObj.(*corev1.Node)
	same := equality.Semantic.DeepEqual
	return before == nil || !same(before.Labels, after.Labels) || !same(before.Spec, after.Spec) || !same(before.Status.Allocatable, after.Status.Allocatable)
}
