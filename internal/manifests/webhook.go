package manifests

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The objects that the controller makes for its webhook, and those that it expects.
const (
	WebhookConfiguration = "stowage"
	WebhookSecret        = "stowage-admission"
	WebhookService       = "stowage-admission"
	// WebhookRole is the right to write the configuration. It stands alone so that
	// admission can be taken away for good while the controller still answers.
	WebhookRole = "stowage-admission"
)

// ProbeWebhook is always in the configuration. The controller adds the others once the API server has reached it.
const ProbeWebhook = "probe.stowage.dev"

// The webhook answers a [Probe] with an annotation of the label's name.
const (
	ProbeLabel  = "stowage.dev/admission-probe"
	ProbeAnswer = "answered"
)

// Probe returns an object whose dry run has the API server call the webhook.
func Probe(namespace string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "stowage-admission-probe", Labels: map[string]string{ProbeLabel: "true"}}}
}

// IsSwitchedOn reports whether the controller has added the other webhooks.
func IsSwitchedOn(c *admissionv1.MutatingWebhookConfiguration) bool {
	return slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return w.Name != ProbeWebhook })
}
