package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
)

// clockSlack allows for this machine's clock being ahead of the cluster's.
const clockSlack = 30 * time.Second

// restore is the fix for an object of Stowage's that is gone or changed.
const restore = "Run 'stowage install', or see why the cluster's Installation has not repaired this. " +
	"If you run the programs yourself, run 'go run ./hack/manifests | kubectl apply --server-side -f -' in Stowage's source tree."

func checkRights(s *Snapshot) []Finding {
	if len(s.Denied) == 0 {
		return nil
	}
	return one(errorIf(s.Denied.HasAny(essential...)), "Rights", fmt.Sprintf("You may not read %v, so what depends on them is unchecked", sets.List(s.Denied)),
		"Run as a user who may get and list them.")
}

func checkControlPlane(s *Snapshot) (found []Finding) {
	if len(s.Missing) > 0 {
		found = one(Error, "Installed", "The cluster lacks "+strings.Join(s.Missing, ", "), restore)
	}
	const startScheduler = "Start 'stowage-control scheduler', or see its log; Stowage's pods wait meanwhile."
	if s.SchedulerLease == nil && !s.Denied.Has(schedulerLease) {
		found = append(found, one(Error, "Scheduler", "The scheduler has never taken its lease, kube-system/"+string(manifests.Scheduler), startScheduler)...)
	} else if lapsed(s.SchedulerLease, s.Taken) {
		found = append(found, one(Error, "Scheduler", "No scheduler is renewing its lease", startScheduler)...)
	}
	// A controller that elects no leader has no lease. The webhook shows whether it runs.
	if lapsed(s.ControllerLease, s.Taken) {
		found = append(found, one(Error, "Controller", "No controller is renewing its lease",
			"Start 'stowage-control controller', or see its log; CPUProfiles are not applied meanwhile.")...)
	}
	return append(found, checkWebhook(s)...)
}

func lapsed(lease *coordinationv1.Lease, now time.Time) bool {
	if lease == nil {
		return false
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil || now.Sub(lease.Spec.RenewTime.Time) > duration+clockSlack
}

func renewed(lease *coordinationv1.Lease, now time.Time) bool {
	return lease != nil && !lapsed(lease, now)
}

func isOwnWebhook(c admissionv1.MutatingWebhookConfiguration) bool {
	return c.Name == manifests.WebhookConfiguration
}

func checkWebhook(s *Snapshot) []Finding {
	const check, reach = "Webhook", "Check that 'stowage-control controller' runs, and that the API server can reach it; its log says what it waits for."
	switch err := s.Trial.Err; {
	case !s.Denied.Has(webhooks) && !slices.ContainsFunc(s.Webhooks, isOwnWebhook):
		return one(Error, check, "The webhook is not registered, so no pod is routed to Stowage", "Start 'stowage-control controller', which registers it.")
	case handover.DeniedByOthers(err):
		return one(Warning, check, "The webhook could not be tried, since a policy denies the trial pod: "+err.Error(),
			"Give a --probe-image that is allowed, or exempt the pod "+trialNamespace+"/"+trialName+", which is only a dry run.")
	case handover.LacksRight(err):
		return one(Warning, check, "The webhook could not be tried: "+err.Error(), "The trial is a dry run; it needs the right to create pods in "+trialNamespace+".")
	case err != nil:
		return one(Error, check, "A pod that asks for a share cannot be created: "+err.Error(), reach)
	case !s.Trial.Routed:
		return one(Error, check, "The webhook is not switched on, so no pod is routed to Stowage", reach)
	}
	return nil
}
