package audit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// rollout has its replicas and the schema's defaults, and no minReadySeconds.
type rollout struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas int
		Template corev1.PodTemplateSpec
		Strategy struct {
			Order                    string
			MaxSurge, MaxUnavailable *intstr.IntOrString
		}
	}
	Status struct {
		ObservedGeneration              int64
		Phase, Message, CurrentRevision string
	}
}

// floor is the fewest ready pods that the Rollout may leave itself.
func (r *rollout) floor() int {
	replicas, strategy := r.Spec.Replicas, r.Spec.Strategy
	if strategy.MaxUnavailable == nil {
		return max(replicas-(replicas+3)/4, min(replicas, 1))
	}
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(strategy.MaxUnavailable, replicas, false) // the schema has checked both
	if surge, _ := intstr.GetScaledValueFromIntOrPercent(strategy.MaxSurge, replicas, true); surge == 0 || strategy.Order == "DeleteFirst" {
		unavailable = max(unavailable, 1)
	}
	return replicas - unavailable
}

type rolloutRecord struct {
	*rollout
	floors timeline[int]
	// losses are when ready pods went by another's doing.
	losses []time.Duration
}

func (h *History) rolloutChanged(key string, now *rollout) {
	record := h.rollouts[key]
	if now == nil {
		delete(h.rollouts, key)
		return
	} else if record == nil {
		record = &rolloutRecord{rollout: &rollout{}}
		h.rollouts[key] = record
	}
	if record.Metadata.Generation != now.Metadata.Generation {
		record.floors = append(record.floors, period[int]{h.clock.now, now.floor()})
	}
	if was := record.Status.CurrentRevision; was != "" && was != now.Status.CurrentRevision {
		h.tally.UpdatesFinished++
	}
	record.rollout = now
}

func (h *History) podsOf(r *rollout) (pods []*corev1.Pod) {
	for _, pod := range h.pods {
		if metav1.IsControlledBy(pod, &r.Metadata) {
			pods = append(pods, pod.Pod)
		}
	}
	return pods
}

// checkBudget judges a pod that has just stopped serving. etcd does not say who deleted it. But
// preemption, eviction and garbage collection mark a pod first, which leaves its controller.
func (h *History) checkBudget(pod *podRecord) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	r, now := h.rollouts[pod.Namespace+"/"+owner.Name], h.clock.now
	if r == nil || r.Metadata.UID != owner.UID || r.Metadata.DeletionTimestamp != nil {
		return
	}
	r.losses = slices.DeleteFunc(r.losses, func(at time.Duration) bool { return now-at > raceWindow })
	if pod.DeletionTimestamp == nil || disruptionOf(pod.Pod) != "" || h.nodes[pod.Spec.NodeName] == nil {
		r.losses = append(r.losses, now)
		return
	}
	if now-pod.readySince <= raceWindow {
		return // it may have been chosen for not being ready
	}
	floor := r.floor()
	for earlier := range r.floors.recent(now, raceWindow) {
		floor = min(floor, earlier)
	}
	left := len(slices.DeleteFunc(h.podsOf(r.rollout), func(other *corev1.Pod) bool { return !serves(other) }))
	h.tally.Removals++
	switch {
	case left+len(r.losses) < floor:
		h.violated("Rollout %s has left itself %d ready pods, and must keep %d", owner.Name, left, floor)
	case left <= floor:
		h.tally.TightRemovals++
	}
}
