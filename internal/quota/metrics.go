package quota

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/placement"
)

var (
	usedDesc = prometheus.NewDesc("stowage_quota_used_cards",
		"Cards that count towards a GPUQuota's limit.", []string{"namespace", "quota", "model"}, nil)
	limitDesc = prometheus.NewDesc("stowage_quota_limit_cards",
		"Cards that a GPUQuota allows.", []string{"namespace", "quota", "model"}, nil)
)

func reportQuotas(ctx context.Context, cache client.Reader, gauge kube.Gauge) error {
	var quotas v1alpha1.GPUQuotaList
	if err := cache.List(ctx, &quotas, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range quotas.Items {
		q := &quotas.Items[i]
		for _, used := range q.Status.Used {
			gauge(usedDesc, cards(used.Cards), q.Namespace, q.Name, used.Model)
			gauge(limitDesc, cards(limitOn(used.Model, q.Spec.Limits)), q.Namespace, q.Name, used.Model)
		}
	}
	return nil
}

// limitOn takes a model as the status names it: as a limit does, or else one that no limit lists.
func limitOn(model string, limits []v1alpha1.GPULimit) (unlisted resource.Quantity) {
	for _, limit := range limits {
		switch limit.Model {
		case model:
			return limit.Cards
		case placement.OtherModels:
			unlisted = limit.Cards
		}
	}
	return unlisted
}

func cards(q resource.Quantity) float64 { return float64(q.MilliValue()) / 1000 }
