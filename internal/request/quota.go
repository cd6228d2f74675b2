package request

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// mostCards is more than any cluster has, and keeps an [placement.Amount] from overflowing.
const mostCards = 1e9

// Quota returns the engine's view of a GPUQuota.
func Quota(from *v1alpha1.GPUQuota) placement.Quota {
	quota := placement.Quota{Name: from.Name, Pools: from.Spec.GPUPools}
	for _, limit := range from.Spec.Limits {
		var cards placement.Amount
		switch {
		case limit.Cards.Sign() <= 0:
		case limit.Cards.AsApproximateFloat64() > mostCards:
			cards = mostCards * placement.OneCard
		default:
			cards = placement.Amount(limit.Cards.ScaledValue(resource.Nano))
		}
		quota.Limits = append(quota.Limits, placement.Limit{Model: limit.Model, Cards: cards})
	}
	return quota
}
