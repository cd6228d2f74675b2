// Package admission is the webhook that checks a pod's request for cards or CPU
// pools, and routes the pod to Stowage's scheduler. It also checks the templates of
// Rollouts. It keeps its own certificates and its own MutatingWebhookConfiguration.
//
// What has to hold while the webhook is down is left to the admission policies
// in package manifests.
package admission

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"stowage.dev/stowage/internal/manifests"
)

const (
	reviewPath    = "/review"
	hamiScheduler = "hami-scheduler"
)

// Options configure admission.
type Options struct {
	// Namespace is Stowage's own. Its pods are never reviewed.
	Namespace string
	// Host and Port are where to listen.
	Host string
	Port int
	// URL is where the API server finds the webhook. Nil means its Service.
	URL                 *url.URL
	TakeOverHAMi        bool
	CertificateLifetime time.Duration
}

func (o *Options) takesOver() []string {
	if o.TakeOverHAMi {
		return []string{corev1.DefaultSchedulerName, hamiScheduler}
	}
	return []string{corev1.DefaultSchedulerName}
}

// serverName is what the API server expects in the certificate.
func (o *Options) serverName() string {
	if o.URL != nil {
		return o.URL.Hostname()
	}
	return manifests.WebhookService + "." + o.Namespace + ".svc"
}

func (o *Options) secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: o.Namespace, Name: manifests.WebhookSecret}
}

// Cached confines a manager's cache to the objects that admission may read.
func (o *Options) Cached() map[client.Object]cache.ByObject {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	return map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Field: named(manifests.WebhookSecret), Namespaces: map[string]cache.Config{o.Namespace: {}}},
		&admissionv1.MutatingWebhookConfiguration{}: {Field: named(manifests.WebhookConfiguration)},
	}
}

// Setup adds admission to a manager. Every replica serves; the leader keeps
// the certificates and the configuration.
func Setup(mgr manager.Manager, o *Options) error {
	shared := &sharedKeyring{reader: mgr.GetCache(), options: o}
	server := webhook.NewServer(webhook.Options{Host: o.Host, Port: o.Port, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		config.NextProtos = []string{"http/1.1"} // as API servers use for every webhook that is not on loopback
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return shared.serving(hello.Context()) }
	}}})
	server.Register(reviewPath, reviews{o.takesOver(), mgr.GetCache(), templateValidator{mgr.GetClient(), o.Namespace}}.handler())
	listening := server.StartedChecker()
	return errors.Join(
		mgr.Add(server),
		mgr.AddReadyzCheck("admission", func(r *http.Request) error {
			if _, err := shared.serving(r.Context()); err != nil {
				return err
			}
			return listening(r)
		}),
		(&keeper{client: mgr.GetClient(), live: mgr.GetAPIReader(), shared: shared, Options: o}).setup(mgr),
	)
}
