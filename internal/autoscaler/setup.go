package autoscaler

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/manifests"
)

const (
	// Pods that come together are bought for together, since the cheapest node for the
	// first is seldom the cheapest for all. A batch ends after a pause, or when it is too old.
	batchPause, longestBatch = 250 * time.Millisecond, time.Second

	shortestRetry, longestRetry = 50 * time.Millisecond, 10 * time.Second
	longestPass                 = 5 * time.Minute
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// theCluster is the only key: each pass looks at everything.
var theCluster = reconcile.Request{NamespacedName: types.NamespacedName{Name: "cluster"}}

func setup(mgr manager.Manager, o *options, provider cloud.Provider) error {
	if err := registerMetrics(mgr); err != nil {
		return err
	}
	r := &reconciler{
		options: o, Client: mgr.GetClient(), live: mgr.GetAPIReader(), provider: provider,
		herald: newHerald(mgr.GetEventRecorder(string(manifests.Autoscaler))), machineTypes: map[string]cloud.MachineType{},
	}
	startsWaiting := func(before, after *corev1.Pod) bool {
		waits := step.Waits(after) && (before == nil || !step.Waits(before) || len(before.Spec.SchedulingGates) != len(after.Spec.SchedulingGates))
		if waits {
			r.batch.add(time.Now())
		}
		return waits
	}
	return builder.ControllerManagedBy(mgr).Named("autoscaler").
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error { q.Add(theCluster); return nil })).
		Watches(&corev1.Pod{}, wakeWhen(startsWaiting)).
		Watches(&corev1.Node{}, wakeWhen(nodeChanged)).
		Watches(&v1alpha1.NodeInventory{}, wakeWhen(func(_, _ *v1alpha1.NodeInventory) bool { return true })).
		Watches(&v1alpha1.NodeGroup{}, wakeWhen(specChanged[*v1alpha1.NodeGroup])).
		Watches(&v1alpha1.GPUQuota{}, wakeWhen(specChanged[*v1alpha1.GPUQuota])).
		WithOptions(controller.Options{
			LogConstructor:        func(*reconcile.Request) logr.Logger { return mgr.GetLogger() },
			ReconciliationTimeout: longestPass,
			RateLimiter:           workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](shortestRetry, longestRetry),
		}).
		Complete(r)
}

// wakeWhen asks for a pass soon after a change that matters. Before is nil for
// a new object. Deletions can wait for the next scan.
func wakeWhen[T client.Object](matters func(before, after T) bool) handler.EventHandler {
	var none T
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			if matters(none, e.Object.(T)) {
				q.AddAfter(theCluster, batchPause)
			}
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			if matters(e.ObjectOld.(T), e.ObjectNew.(T)) {
				q.AddAfter(theCluster, batchPause)
			}
		},
	}
}

func specChanged[T interface {
	comparable
	client.Object
}](before, after T) bool {
	var none T
	return before == none || before.GetGeneration() != after.GetGeneration()
}

func nodeChanged(before, after *corev1.Node) bool {
	same := equality.Semantic.DeepEqual
	return before == nil || template.Ready(before) != template.Ready(after) ||
		!same(before.Labels, after.Labels) || !same(before.Spec, after.Spec) || !same(before.Status.Allocatable, after.Status.Allocatable)
}
