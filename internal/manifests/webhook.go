package manifests

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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

// IsSwitchedOn reports whether the controller has added them.
func IsSwitchedOn(c *admissionv1.MutatingWebhookConfiguration) bool {
	return slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return w.Name != ProbeWebhook })
}
