package step

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"stowage.dev/stowage/api/v1alpha1"
)

// Budget is a strategy's bounds, in pods.
type Budget struct {
	Replicas, Surge, Unavailable int
}

var aQuarter = intstr.FromString("25%")

// budgetOf works out the bounds of a spec whose replicas are filled in.
func budgetOf(spec *v1alpha1.RolloutSpec) Budget {
	b, strategy := Budget{Replicas: int(*spec.Replicas)}, &spec.Strategy
	scaled := func(amount *intstr.IntOrString, roundUp bool) int {
		pods, _ := intstr.GetScaledValueFromIntOrPercent(amount, b.Replicas, roundUp) // the schema has checked it
		return pods
	}
	if strategy.Order != v1alpha1.OrderDeleteFirst {
		b.Surge = scaled(intstr.ValueOrDefault(strategy.MaxSurge, aQuarter), true)
	}
	if strategy.MaxUnavailable == nil {
		b.Unavailable = max(0, min(scaled(&aQuarter, true), b.Replicas-1))
		return b
	}
	b.Unavailable = scaled(strategy.MaxUnavailable, false)
	if b.Surge == 0 {
		b.Unavailable = max(b.Unavailable, 1) // a small percentage does not mean "never"
	}
	b.Unavailable = min(b.Unavailable, b.Replicas)
	return b
}

// minAvailable is the number of available pods that an update never goes below.
func (b Budget) minAvailable() int { return b.Replicas - b.Unavailable }

// inFlight is the most new pods that may be unproven at a time.
func (b Budget) inFlight() int { return max(1, b.Surge+b.Unavailable) }

// stepSize is the pods of one manual or timed step.
func (b Budget) stepSize() int {
	if b.Surge > 0 {
		return b.Surge
	}
	return max(1, b.Unavailable)
}
