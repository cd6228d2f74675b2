// Package installation reconciles Installations: it observes each one's cluster,
// and carries out what package step plans.
package installation

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/target"
)

const (
	// workers is large so that clusters which do not answer cannot take them all.
	workers = 256

	// A reconcile is followed by a pause of pauseFactor times its length, so that a large cluster is not listed without rest.
	shortestPause = 100 * time.Millisecond
	pauseFactor   = 2
	// busyInterval is for what no watch reports: pods, and the clock.
	busyInterval = time.Second
	// idleInterval is how soon a cluster that has gone, or come back, is noticed.
	idleInterval = 30 * time.Second
	// longestLull is how long unchanged workloads are taken to mean unchanged pods and nodes.
	longestLull = 10 * time.Minute
	// abandonAfter is how long a forced removal tries a cluster that it cannot use. One failed request must not leave it half done.
	abandonAfter = 30 * time.Second
)

// Options say where the operator is.
type Options struct {
	// Namespace is its own.
	Namespace string
	// Registry is for Installations that name none.
	Registry string
}

type reconciler struct {
	Options
	// live has no cache. The status is the only memory, and must not be stale.
	live   client.Client
	config *rest.Config
	home   types.UID
	events events.EventRecorder

	connections connections
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (err error) {
	r := &reconciler{Options: options, config: mgr.GetConfig(), events: mgr.GetEventRecorder(string(manifests.Operator))}
	if r.live, err = kube.NewClient(r.config); err != nil {
		return err
	}
	if r.home, err = target.UID(ctx, r.live); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Installation{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		WatchesMetadata(&corev1.Secret{}, kube.EnqueueAffected(mgr.GetCache(), &v1alpha1.InstallationList{}, usesSecret)).
		WatchesRawSource(&r.connections).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](busyInterval/4, idleInterval),
		}).
		Complete(r)
}

func usesSecret(secret client.Object, installation *v1alpha1.Installation) bool {
	ref := installation.Spec.KubeconfigSecret
	return ref != nil && string(ref.Name) == secret.GetName()
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, _ error) {
	stored := &v1alpha1.Installation{}
	if err := r.live.Get(ctx, request.NamespacedName, stored); err != nil {
		if apierrors.IsNotFound(err) {
			r.connections.close(request.NamespacedName)
		}
		return result, client.IgnoreNotFound(err)
	}
	p := &pass{reconciler: r, stored: stored, status: stored.Status.DeepCopy(), now: time.Now()}
	p.stopwatch = stopwatch{log.FromContext(ctx), p.now}

	again, err := p.run(ctx)
	if ctx.Err() != nil {
		return result, nil //nolint:nilerr // The operator is stopping, and the cluster is not to blame.
	}
	if trouble, ok := errors.AsType[*obstacle](err); ok {
		trouble.report(p.report())
		err = errors.Join(p.save(ctx), trouble)
	}
	if p.connection != nil {
		pause := pauseFactor * time.Since(p.now)
		p.pause.Store(int64(pause))
		again = max(again, pause)
	}
	if err != nil {
		return result, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}
