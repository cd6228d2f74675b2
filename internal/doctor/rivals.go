package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/autoscaler/rival"
	"stowage.dev/stowage/internal/manifests"
)

const (
	karpenterLeaseName = "karpenter-leader-election"
	nvidiaDRADriver    = "gpu.nvidia.com"
)

// Autoscaler is somebody else's that runs in the cluster.
type Autoscaler struct {
	Name string
	// Sign says how that shows.
	Sign string
}

func (r reader) readRivals(ctx context.Context) error {
	sign, err := rival.Find(ctx, r.client, time.Now())
	if sign != "" {
		r.Autoscalers = append(r.Autoscalers, Autoscaler{"cluster-autoscaler", sign})
	}
	_, err = r.absent(autoscalerSigns, err)

	var leaseList coordinationv1.LeaseList
	var sliceList resourcev1.ResourceSliceList
	err = errors.Join(err, r.list(ctx, karpenterLease, &leaseList, client.MatchingFields{metav1.ObjectNameField: karpenterLeaseName}),
		r.list(ctx, resourceSlices, &sliceList, client.MatchingFields{resourcev1.ResourceSliceSelectorDriver: nvidiaDRADriver}))
	for _, lease := range leaseList.Items {
		if renewed(&lease, time.Now()) {
			r.Autoscalers = append(r.Autoscalers, Autoscaler{"Karpenter", fmt.Sprintf("the Lease %s/%s is being renewed", lease.Namespace, lease.Name)})
		}
	}
	r.Slices = sliceList.Items
	return err
}

func checkAutoscalers(s *Snapshot, all []patient) (found []Finding) {
	const check = "Autoscaler"
	for _, other := range s.Autoscalers {
		if renewed(s.AutoscalerLease, s.Taken) || s.deploys(manifests.Autoscaler) {
			found = append(found, one(Warning, check, fmt.Sprintf("%s runs beside Stowage's autoscaler: %s", other.Name, other.Sign), "Stop one of the two.")...)
			continue
		}
		severity := Note
		if slices.ContainsFunc(all, patient.optedIn) {
			severity = Warning
		}
		found = append(found, one(severity, check, fmt.Sprintf("%s runs (%s). It does not see Stowage's cards and pools, so it misjudges which nodes their pods need", other.Name, other.Sign),
			"Keep the nodes that opt in out of its groups or, on Magnum, replace it with Stowage's autoscaler.")...)
	}
	return found
}

func checkPoolerWebhook(s *Snapshot, all []patient) (found []Finding) {
	if !slices.ContainsFunc(all, patient.managesCPUs) {
		return nil
	}
	for _, configuration := range s.Webhooks {
		if slices.ContainsFunc(configuration.Webhooks, func(w admissionv1.MutatingWebhook) bool {
			return strings.HasPrefix(w.Name, "cpu-") && strings.HasSuffix(w.Name, ".nokia.k8s.io")
		}) {
			found = append(found, one(Warning, "CPUPooler", "CPU-Pooler's webhook wraps containers in process-starter, which may not start on Stowage's nodes",
				"Delete the MutatingWebhookConfiguration "+configuration.Name+", or keep it off the namespaces that have moved.")...)
		}
	}
	return found
}
