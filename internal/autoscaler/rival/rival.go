// Package rival tells whether cluster-autoscaler runs in a cluster.
package rival

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/manifests"
)

const (
	// silence is how long after its last sign of life cluster-autoscaler is taken to have gone.
	silence = 2 * time.Minute

	annotationLastUpdated = "cluster-autoscaler.kubernetes.io/last-updated"
	lastUpdatedLayout     = "2006-01-02 15:04:05.999999999 -0700 MST"
)

// Find says how it shows that cluster-autoscaler runs, and is "" if it does
// not. Either of the two signs can be switched off, and both outlast it.
func Find(ctx context.Context, live client.Reader, now time.Time) (string, error) {
	var leases coordinationv1.LeaseList
	var statuses corev1.ConfigMapList
	if err := errors.Join(
		live.List(ctx, &leases, client.MatchingFields{metav1.ObjectNameField: manifests.ClusterAutoscalerLease}),
		live.List(ctx, &statuses, client.MatchingFields{metav1.ObjectNameField: manifests.ClusterAutoscalerStatus}),
	); err != nil {
		return "", err
	}
	for _, lease := range leases.Items {
		if renewed := lease.Spec.RenewTime; renewed != nil && now.Sub(renewed.Time) < silence {
			return fmt.Sprintf("the Lease %s/%s is being renewed", lease.Namespace, lease.Name), nil
		}
	}
	for _, status := range statuses.Items {
		if updated, err := time.Parse(lastUpdatedLayout, status.Annotations[annotationLastUpdated]); err == nil && now.Sub(updated) < silence {
			return fmt.Sprintf("the ConfigMap %s/%s is being updated", status.Namespace, status.Name), nil
		}
	}
	return "", nil
}
