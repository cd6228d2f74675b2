// Package hosted reconciles HostedSchedulers. It reads what each refers to, has
// package render work out a scheduler, and rolls that out only if it starts in a
// trial and the tenant is prepared for it.
package hosted

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

const (
	// idleInterval is how soon a tenant is noticed that has gone, or been upgraded.
	idleInterval = 30 * time.Second
	// conflictPause follows a write that another has overtaken, as the Deployment's controller often does.
	conflictPause = 100 * time.Millisecond
)

type reconciler struct {
	operator render.Operator
	// live has no cache. cached has HostedSchedulers, and metadata.
	live   client.Client
	cached client.Reader
	events events.EventRecorder
	trials *trials
	// alike has the hashes of stored parts with the manifests that they matched, so that one at rest needs no dry run.
	alike *lru.Cache
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, _ error) {
	owner := &v1alpha1.HostedScheduler{}
	// The garbage collector removes the parts.
	if err := r.live.Get(ctx, request.NamespacedName, owner); err != nil || owner.DeletionTimestamp != nil {
		return result, client.IgnoreNotFound(err)
	}
	o, err := r.keep(ctx, owner)
	switch {
	case ctx.Err() != nil:
		return result, nil //nolint:nilerr // The operator is stopping, and the tenant is not to blame.
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictPause}, nil
	case err != nil:
		return result, err
	case o.unreachable != nil:
		return result, o.unreachable
	case o.refusal != nil:
		return result, o.refusal // to be tried again with a backoff, since no watch reports what is mended in the tenant
	}
	return reconcile.Result{RequeueAfter: idleInterval}, nil
}

func (r *reconciler) keep(ctx context.Context, owner *v1alpha1.HostedScheduler) (o outcome, err error) {
	if err = r.vet(ctx, owner, &o); err == nil {
		err = r.rollOut(ctx, owner, o.scheduler)
	}
	if o.refusal, _ = errors.AsType[*render.Refusal](err); err != nil && o.refusal == nil {
		return o, err
	}
	if o.deployment, err = r.deploymentOf(ctx, owner); err != nil {
		return o, err
	}
	if err := r.report(ctx, owner, nextStatus(owner, o, metav1.Now())); err != nil {
		return o, err
	}
	if o.refusal == nil && o.deployment != nil && hasOnlyNewPods(o.deployment) {
		return o, r.prune(ctx, owner, o.scheduler.Files().Name)
	}
	return o, nil
}

// vet leaves a scheduler in the outcome that is fit to be rolled out, or returns why not.
func (r *reconciler) vet(ctx context.Context, owner *v1alpha1.HostedScheduler, o *outcome) (err error) {
	in := render.Input{Owner: owner, Operator: r.operator}
	if in.Kubeconfig, err = readKubeconfig(ctx, r.live, owner); err != nil {
		o.unreachable, _ = errors.AsType[*render.Refusal](err)
		return err
	}
	if in.Tenant, err = identify(ctx, in.Kubeconfig); err != nil {
		o.unreachable = unreachable(err)
		var ok bool
		if in.Tenant, ok = standIn(&owner.Status, in.Kubeconfig); !ok {
			return o.unreachable
		}
	}
	if in.Document, err = readDocument(ctx, r.live, owner); err != nil {
		return err
	}
	if in.Certificate, in.Key, err = readCertificate(ctx, r.live, owner); err != nil {
		return err
	}
	o.tenant = in.Tenant
	if o.scheduler, err = render.New(in); err != nil {
		return err
	}
	if err := r.trials.pass(ctx, &owner.Spec, o.scheduler.Trial); err != nil {
		return err
	}
	if o.unreachable == nil {
		return checkPrepared(ctx, o.scheduler, in.Tenant.User)
	} else if !asksNothingNew(&owner.Status, o.scheduler) {
		return o.unreachable
	}
	return nil
}

func (r *reconciler) rollOut(ctx context.Context, owner *v1alpha1.HostedScheduler, s *render.Scheduler) error {
	live, err := r.deploymentOf(ctx, owner)
	if err != nil {
		return err
	}
	if err := r.dropForgery(ctx, owner, s.Files()); err != nil {
		return err
	}
	return r.sync(ctx, owner, s.Objects(live))
}

// deploymentOf returns nil if there is none, or it is another's.
func (r *reconciler) deploymentOf(ctx context.Context, owner *v1alpha1.HostedScheduler) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(owner), deployment); err != nil || !metav1.IsControlledBy(deployment, owner) {
		return nil, client.IgnoreNotFound(err)
	}
	return deployment, nil
}

// report writes the status if it has changed, and an event if the reason of Ready has.
func (r *reconciler) report(ctx context.Context, owner *v1alpha1.HostedScheduler, status v1alpha1.HostedSchedulerStatus) error {
	if equality.Semantic.DeepEqual(owner.Status, status) {
		return nil
	}
	before := meta.FindStatusCondition(owner.Status.Conditions, v1alpha1.ConditionReady)
	ready := *meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	changed := before == nil || before.Reason != ready.Reason
	owner.Status = status
	if err := r.live.Status().Update(ctx, owner); err != nil || !changed {
		return client.IgnoreNotFound(err)
	}
	kind := corev1.EventTypeWarning
	switch ready.Reason {
	case v1alpha1.ReasonRunning, v1alpha1.ReasonProgressing, v1alpha1.ReasonScaledToZero:
		kind = corev1.EventTypeNormal
	}
	r.events.Eventf(owner, nil, kind, ready.Reason, "Reconcile", "%s", ready.Message)
	return nil
}
