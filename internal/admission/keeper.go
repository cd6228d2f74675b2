package admission

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

const firstProbeInterval, lastProbeInterval = 200 * time.Millisecond, 30 * time.Second

// keeper rotates the certificates, and keeps the webhook's configuration in step.
type keeper struct {
	*Options
	client client.Client
	// live bypasses the cache, which just after a rotation would cause another.
	live   client.Reader
	shared *sharedKeyring
}

func (k *keeper) setup(mgr manager.Manager) error {
	always := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(mgr).Named("admission").
		Watches(&corev1.Secret{}, always).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, always).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue.Add(reconcile.Request{}) // at first neither exists
			return nil
		})).
		Complete(k)
}

func (k *keeper) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	secret, configured := &corev1.Secret{}, &admissionv1.MutatingWebhookConfiguration{}
	if err := client.IgnoreNotFound(k.live.Get(ctx, k.secretKey(), secret)); err != nil {
		return result, err
	}
	if err := client.IgnoreNotFound(k.live.Get(ctx, client.ObjectKey{Name: manifests.WebhookConfiguration}, configured)); err != nil {
		return result, err
	}
	// Asked every time, so that it has the keyring when the Secret is lost.
	ring := k.shared.current(ctx)
	if stored := readKeyring(secret.Data); len(stored) > 0 {
		ring = stored
	}
	ring, err := ring.rotated(k.serverName(), time.Now(), k.CertificateLifetime)
	if err != nil {
		return result, err
	}

	// A certificate is trusted before any replica can see it.
	if err := k.apply(ctx, k.configuration(ring.bundle(), manifests.IsSwitchedOn(configured))); err != nil {
		return result, err
	}
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: manifests.WebhookSecret}, Data: ring.data()}
	if err := k.apply(ctx, stored); err != nil {
		return result, err
	}
	if manifests.IsSwitchedOn(configured) {
		return reconcile.Result{RequeueAfter: min(k.CertificateLifetime/16, time.Hour)}, nil
	}
	if err := probe(ctx, k.client, k.Namespace); err != nil {
		log.FromContext(ctx).Info("Admission stays off until the API server reaches it", "reason", err.Error())
		interval := firstProbeInterval
		if !configured.CreationTimestamp.IsZero() {
			interval = max(interval, min(time.Since(configured.CreationTimestamp.Time)/10, lastProbeInterval))
		}
		return reconcile.Result{RequeueAfter: interval}, nil
	}
	log.FromContext(ctx).Info("Switching admission on")
	return result, k.apply(ctx, k.configuration(ring.bundle(), true))
}

func (k *keeper) apply(ctx context.Context, obj client.Object) error {
	return kube.Apply(ctx, k.client, obj, string(manifests.Controller))
}
