package audit

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type podRecord struct {
	*corev1.Pod
	// boundAt is a revision.
	boundAt                int64
	boundSince, readySince time.Duration
	waitsOnQuota           bool
}

func (h *History) podChanged(key string, now *corev1.Pod) {
	record := h.pods[key]
	if record == nil {
		record = &podRecord{Pod: &corev1.Pod{}}
		h.pods[key] = record
	}
	before := record.Pod
	if now == nil {
		delete(h.pods, key)
		now = before.DeepCopy()
		now.DeletionTimestamp = &metav1.Time{}
	}
	record.Pod = now

	switch {
	case before.Spec.NodeName == "" && now.Spec.NodeName != "":
		record.boundAt, record.boundSince = h.revision, h.clock.now
		h.checkGrant(now)
	case before.Spec.NodeName != "" && before.Annotations["stowage.dev/grant"] != now.Annotations["stowage.dev/grant"]:
		h.violated("the grant of a bound pod has changed")
	}
	switch {
	case !serves(before) && serves(now):
		record.readySince = h.clock.now
	case serves(before) && !serves(now):
		h.checkBudget(record)
	}
	if cause := disruptionOf(now); cause != disruptionOf(before) {
		h.checkDisruption(now, cause)
	}
	if !record.waitsOnQuota && strings.Contains(conditionOf(now, corev1.PodScheduled).Message, "GPUQuota") {
		record.waitsOnQuota = true
		h.tally.QuotaRefusals++
	}
}

// checkGrant is enough to keep every card and core right, since nothing else adds to what is held.
func (h *History) checkGrant(pod *corev1.Pod) {
	var neighbours []corev1.Pod
	for _, other := range h.pods {
		if other.Spec.NodeName == pod.Spec.NodeName {
			neighbours = append(neighbours, *other.Pod)
		}
	}
	if _, err := check(h.cards, neighbours); err != nil {
		h.violated("%w", err)
	}
	given, _ := grantOf(pod) // check has reported one that cannot be read
	var cards, cores bool
	for _, container := range given.Containers {
		cards, cores = cards || len(container.GPUs) > 0, cores || len(container.Exclusive) > 0
	}
	if cores {
		h.tally.CoreGrants++
	}
	if cards {
		h.tally.CardGrants++
		h.checkQuotas(pod)
		h.checkHealth(pod)
	}
}

func (h *History) checkHealth(pod *corev1.Pod) {
	granted, _ := peaksOf(pod, h.cards) // checkGrant has reported a faulty one
	anyFailed := false
	for id, since := range h.failedSince {
		if age := h.clock.now - since; age > h.clock.lag() && h.nodes[id.node] != nil {
			anyFailed = true
			if _, has := granted[id]; has {
				h.violated("card %s of %s was granted %s after it failed", id.uuid, id.node, age)
			}
		}
	}
	if anyFailed {
		h.tally.GrantsBesideFailures++
	}
}

func (h *History) checkDisruption(pod *corev1.Pod, cause string) {
	switch cause {
	case corev1.PodReasonPreemptionByScheduler:
		h.tally.Preemptions++
	case "EvictionByEvictionAPI":
		h.tally.Evictions++
		if metav1.GetControllerOfNoCopy(pod) == nil && pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "true" {
			h.violated("a drain has evicted a pod that nothing brings back")
		}
	}
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func serves(pod *corev1.Pod) bool {
	return holds(pod) && pod.DeletionTimestamp == nil && conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// disruptionOf is why Kubernetes is about to delete the pod, or "".
func disruptionOf(pod *corev1.Pod) string {
	if c := conditionOf(pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return c.Reason
	}
	return ""
}
