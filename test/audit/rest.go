package audit

import (
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type cpuProfile struct {
	Metadata metav1.ObjectMeta
	Status   struct {
		ObservedGeneration  int64
		Nodes, AppliedNodes int
	}
}

func (h *History) profileChanged(name string, now *cpuProfile) {
	if h.profiles[name] = now; now == nil {
		delete(h.profiles, name)
	}
}

// Converged returns an error for all that has yet to happen in a cluster that can grow as far as its pods need.
func (h *History) Converged() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var left chores
	h.podsAtRest(&left)
	h.rolloutsAtRest(&left)
	h.quotasAtRest(&left)
	h.nodesAtRest(&left)
	return errors.Join(left...)
}

// Emptied is [History.Converged] for a cluster whose workloads have been deleted.
func (h *History) Emptied() error {
	left := chores{h.Converged()}
	h.mu.Lock()
	defer h.mu.Unlock()
	left.addIf(len(h.pods) > 0, "%d pods are left", len(h.pods))
	for name, group := range h.groups {
		left.addIf(group.Status.Size > group.Spec.MinSize, "group %s has %d nodes, and needs %d", name, group.Status.Size, group.Spec.MinSize)
	}
	return errors.Join(left...)
}

type chores []error

func (c *chores) addIf(undone bool, format string, args ...any) {
	if undone {
		*c = append(*c, fmt.Errorf(format, args...))
	}
}

func (h *History) podsAtRest(left *chores) {
	for key, pod := range h.pods {
		switch {
		case pod.DeletionTimestamp != nil:
			left.addIf(true, "pod %s is still stopping on %q, and is %s", key, pod.Spec.NodeName, pod.Status.Phase)
		case pod.Spec.NodeName == "":
			left.addIf(!h.overQuota(pod.Pod), "pod %s waits, though no quota holds it back: %q", key, conditionOf(pod.Pod, corev1.PodScheduled).Message)
		case holds(pod.Pod):
			left.addIf(!serves(pod.Pod) || h.nodes[pod.Spec.NodeName] == nil, "pod %s does not run on %s", key, pod.Spec.NodeName)
		}
	}
}

func (h *History) rolloutsAtRest(left *chores) {
	for key, r := range h.rollouts {
		pods := h.podsOf(r.rollout)
		amiss := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return !serves(pod) || pod.Spec.Containers[0].Image != r.Spec.Template.Spec.Containers[0].Image
		})
		left.addIf(amiss || len(pods) != r.Spec.Replicas || r.Status.ObservedGeneration != r.Metadata.Generation || r.Status.Phase != "Running",
			"Rollout %s does not have just its %d pods, ready and updated; it says %s: %s", key, r.Spec.Replicas, r.Status.Phase, r.Status.Message)
	}
}

func (h *History) quotasAtRest(left *chores) {
	for key, quota := range h.quotas {
		left.addIf(quota.Status.ObservedGeneration != quota.Metadata.Generation, "the status of GPUQuota %s is for an earlier spec", key)
		used := h.usedIn(quota.Metadata.Namespace)
		for _, shown := range quota.Status.Used {
			const roundedUp = 0.0011
			held := used.coveredBy(shown.Model)
			left.addIf(math.Abs(held-shown.Cards.AsApproximateFloat64()) > roundedUp, "GPUQuota %s shows %s %s cards, and %.3f are held", key, &shown.Cards, shown.Model, held)
		}
	}
}

func (h *History) nodesAtRest(left *chores) {
	members := map[string]int{}
	for name, node := range h.nodes {
		members[node.Labels["stowage.dev/node-group"]]++
		left.addIf(node.closedAt != 0, "node %s is still closed", name)
	}
	for name, group := range h.groups {
		status := group.Status
		left.addIf(status.Resize != nil || len(status.Orders)+len(status.Removals) > 0, "group %s is still changing", name)
		left.addIf(status.Size != members[name] || status.Size < group.Spec.MinSize,
			"group %s has %d servers, %d nodes and a minimum of %d", name, status.Size, members[name], group.Spec.MinSize)
	}
	for name, profile := range h.profiles {
		status := profile.Status
		left.addIf(status.ObservedGeneration != profile.Metadata.Generation || status.AppliedNodes != status.Nodes, "CPUProfile %s has not reached all its nodes", name)
	}
}
