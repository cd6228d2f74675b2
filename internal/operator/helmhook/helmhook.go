// Package helmhook does the work of the chart's pre-delete Job: it deletes the
// chart's Installation, and completes the Job once that is gone.
package helmhook

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

const pollInterval = time.Second

// CacheLimit is the one Job that the operator may watch.
func CacheLimit(namespace string) cache.ByObject {
	return cache.ByObject{Namespaces: map[string]cache.Config{namespace: {FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, manifests.UninstallHook)}}}
}

// Setup adds the controller to a manager whose cache of Jobs has the [CacheLimit].
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("helmhook").For(&batchv1.Job{}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), &reconciler{mgr.GetClient(), mgr.GetAPIReader()}))
}

type reconciler struct {
	client.Client
	live client.Reader
}

func (r *reconciler) Reconcile(ctx context.Context, job *batchv1.Job) (reconcile.Result, error) {
	if job.Status.CompletionTime != nil {
		return reconcile.Result{}, nil
	}
	installation := &v1alpha1.Installation{}
	switch err := r.live.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: manifests.DefaultInstallation}, installation); {
	// An uninstall that was given up leaves its Job behind, which must not remove what is installed later.
	case apierrors.IsNotFound(err), err == nil && job.CreationTimestamp.Before(&installation.CreationTimestamp):
		return reconcile.Result{}, r.complete(ctx, job)
	case err != nil:
		return reconcile.Result{}, err
	case installation.DeletionTimestamp == nil:
		if err := r.Delete(ctx, installation, client.Preconditions{UID: &installation.UID}); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

func (r *reconciler) complete(ctx context.Context, job *batchv1.Job) error {
	now := metav1.Now()
	job.Status.StartTime, job.Status.CompletionTime = &now, &now
	// The API takes the second only with the first.
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now, Reason: "Removed", Message: "The Installation is gone",
		})
	}
	return client.IgnoreNotFound(r.Status().Update(ctx, job))
}
