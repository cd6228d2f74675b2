package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
)

// The evaluator fails only for what is not a pod.
var podEvaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// resourceQuotas are those of one namespace. Their use is summed from the pods, since their status counts the replaced ones.
type resourceQuotas []*corev1.ResourceQuota

func newResourceQuotas(given []*corev1.ResourceQuota, pods []*corev1.Pod) (quotas resourceQuotas) {
	for _, from := range given {
		q := &corev1.ResourceQuota{ObjectMeta: from.ObjectMeta, Spec: from.Spec, Status: corev1.ResourceQuotaStatus{Hard: from.Spec.Hard}}
		for _, pod := range pods {
			if pod.Namespace == q.Namespace && covers(q, pod) {
				q.Status.Used = quotav1.Add(q.Status.Used, usage(q, pod))
			}
		}
		quotas = append(quotas, q)
	}
	return quotas
}

func covers(q *corev1.ResourceQuota, pod *corev1.Pod) bool {
	covered, _ := podEvaluator.Matches(q, pod)
	return covered
}

func usage(q *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
	all, _ := podEvaluator.Usage(pod)
	return quotav1.RemoveZeros(quotav1.Mask(all, quotav1.ResourceNames(q.Spec.Hard)))
}

// take charges for as many of that number of such pods as the quotas allow, and says why they allow no more.
func (quotas resourceQuotas) take(pod *corev1.Pod, wanted int) (allowed int, refusal error) {
	quotas = slices.DeleteFunc(slices.Clone(quotas), func(q *corev1.ResourceQuota) bool { return !covers(q, pod) })
	each := make([]corev1.ResourceList, len(quotas))
	for i, q := range quotas {
		if err := podEvaluator.Constraints(podEvaluator.MatchingResources(quotav1.ResourceNames(q.Spec.Hard)), pod); err != nil {
			return 0, fmt.Errorf("ResourceQuota %s: %w", q.Name, err)
		}
		each[i] = usage(q, pod)
	}
	for ; allowed < wanted; allowed++ {
		for i, q := range quotas {
			after := quotav1.Mask(quotav1.Add(q.Status.Used, each[i]), quotav1.ResourceNames(each[i]))
			if within, exceeded := quotav1.LessThanOrEqual(after, q.Spec.Hard); !within {
				name := slices.Min(exceeded)
				return allowed, fmt.Errorf("ResourceQuota %s allows %s of %s, and another pod would make it %s", q.Name, new(q.Spec.Hard[name]), name, new(after[name]))
			}
		}
		for i, q := range quotas {
			q.Status.Used = quotav1.Add(q.Status.Used, each[i])
		}
	}
	return allowed, nil
}
