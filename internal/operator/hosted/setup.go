package hosted

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

const (
	// workers is large so that tenants which do not answer cannot take them all.
	workers = 256
	// partsRemembered is enough for 4,096 tenants.
	partsRemembered = 1 << 14
)

// CacheLimits keep the manager's cache to HostedSchedulers' own parts, and to the names of Secrets and ConfigMaps.
func CacheLimits() map[client.Object]cache.ByObject {
	labelled, err := labels.NewRequirement(v1alpha1.LabelHostedScheduler, selection.Exists, nil)
	utilruntime.Must(err)
	parts := cache.ByObject{Label: labels.NewSelector().Add(*labelled)}
	// kubectl apply copies an object's whole content into an annotation.
	names := cache.ByObject{Transform: func(obj any) (any, error) {
		if meta, ok := obj.(metav1.Object); ok {
			meta.SetAnnotations(nil)
			meta.SetManagedFields(nil)
		}
		return obj, nil
	}}
	return map[client.Object]cache.ByObject{
		&appsv1.Deployment{}: parts, &corev1.Service{}: parts, &policyv1.PodDisruptionBudget{}: parts,
		&corev1.Secret{}: names, &corev1.ConfigMap{}: names,
	}
}

// Setup adds the controller to a manager that has the [CacheLimits]. The image is the operator's own.
func Setup(mgr manager.Manager, image string) (err error) {
	r := &reconciler{
		operator: render.Operator{Image: image, Kubernetes: compatibility.DefaultBuildEffectiveVersion().BinaryVersion()},
		cached:   mgr.GetCache(), events: mgr.GetEventRecorder(string(manifests.Operator)), alike: lru.New(partsRemembered),
	}
	if r.live, err = kube.NewClient(mgr.GetConfig()); err != nil {
		return err
	}
	if r.trials, err = newTrials(); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.HostedScheduler{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Owns(&appsv1.Deployment{}, builder.OnlyMetadata).
		Owns(&corev1.Service{}, builder.OnlyMetadata).
		Owns(&corev1.Secret{}, builder.OnlyMetadata).
		// A budget's status follows every pod, and is of no interest.
		Owns(&policyv1.PodDisruptionBudget{}, builder.OnlyMetadata, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Secret{}, r.enqueueUsers(usesSecret)).
		WatchesMetadata(&corev1.ConfigMap{}, r.enqueueUsers(usesConfigMap)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](250*time.Millisecond, idleInterval),
		}).
		Complete(r)
}

func (r *reconciler) enqueueUsers(uses func(*v1alpha1.HostedSchedulerSpec, v1alpha1.ObjectName) bool) handler.EventHandler {
	return kube.EnqueueAffected(r.cached, &v1alpha1.HostedSchedulerList{}, func(source client.Object, owner *v1alpha1.HostedScheduler) bool {
		return uses(&owner.Spec, v1alpha1.ObjectName(source.GetName()))
	})
}
