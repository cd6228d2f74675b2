// Package quota reports the use of each GPUQuota. The scheduler and the
// extender enforce them.
package quota

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// statusOf returns the quota's status when its namespace uses that much.
func statusOf(quota *v1alpha1.GPUQuota, used placement.Usage) v1alpha1.GPUQuotaStatus {
	status := v1alpha1.GPUQuotaStatus{ObservedGeneration: quota.Generation, Conditions: slices.Clone(quota.Status.Conditions)}
	var summary, exceeded []string
	limits := request.Quota(quota)
	for s := range limits.Standings(used) {
		const thousandth = placement.OneCard / 1000
		cards := resource.NewMilliQuantity(int64((s.Used+thousandth-1)/thousandth), resource.DecimalSI)
		status.Used = append(status.Used, v1alpha1.GPUUse{Model: s.Model, Cards: *cards})
		summary = append(summary, fmt.Sprintf("%s: %s/%s", s.Model, s.Used, s.Limit))
		if s.Used > s.Limit {
			exceeded = append(exceeded, fmt.Sprintf("%s of %s %s cards", s.Used, s.Limit, s.Model))
		}
	}
	status.Summary = cmp.Or(strings.Join(summary, ", "), "none")

	condition := metav1.Condition{
		Type: v1alpha1.ConditionWithinLimits, ObservedGeneration: quota.Generation,
		Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonWithinLimits, Message: "The namespace holds no more than the quota allows.",
	}
	if len(exceeded) > 0 {
		condition.Status, condition.Reason = metav1.ConditionFalse, v1alpha1.ReasonOverLimit
		condition.Message = fmt.Sprintf("The namespace holds %s. Its pods stay, and Stowage places no more. "+
			"Pods that another scheduler places are counted, but not held back.", strings.Join(exceeded, " and "))
	}
	meta.SetStatusCondition(&status.Conditions, condition)
	return status
}
