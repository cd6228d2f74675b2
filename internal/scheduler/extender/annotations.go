package extender

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/placement"
)

// What gpu-manager reads from a pod.
const (
	// annotationCards is followed by a position in spec.containers, and holds card indexes joined by commas.
	annotationCards    = "tencent.com/predicate-gpu-idx-"
	annotationNode     = "tencent.com/predicate-node"
	annotationTime     = "tencent.com/predicate-time"
	annotationAssigned = "tencent.com/gpu-assigned"
)

// clockSkew is how far ahead of ours the clock of another extender may be.
const clockSkew = 5 * time.Second

// annotate records a choice on the pod.
func annotate(pod *corev1.Pod, node string, grant placement.Grant, now time.Time) {
	set := func(key, value string) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
	for _, container := range grant {
		indexes := make([]string, len(container.Cards))
		for i, card := range container.Cards {
			indexes[i] = strconv.Itoa(card.Index)
		}
		set(cardsKey(pod, container.Name), strings.Join(indexes, ","))
	}
	set(annotationNode, node)
	set(annotationTime, strconv.FormatInt(now.UnixNano(), 10))
	set(annotationAssigned, "false")
}

// withdrawChoice removes what [annotate] wrote, here or in the pod that a manifest was saved from.
func withdrawChoice(pod *corev1.Pod) {
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool {
		return key == annotationNode || key == annotationTime || key == annotationAssigned || strings.HasPrefix(key, annotationCards)
	})
}

func cardsKey(pod *corev1.Pod, container string) string {
	return annotationCards + strconv.Itoa(slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container }))
}

// annotatedFootprint returns what a container has of the node by the pod's
// annotation. It is nil unless that names as many different cards of the node as were asked for.
func annotatedFootprint(pod *corev1.Pod, c placement.Container, node *placement.Node) (footprint placement.Footprint) {
	for text := range strings.SplitSeq(pod.Annotations[cardsKey(pod, c.Name)], ",") {
		index, err := strconv.Atoi(text)
		if err != nil || index < 0 || index >= len(node.Cards) {
			return nil
		}
		card := &node.Cards[index]
		if slices.ContainsFunc(footprint, func(b placement.Booking) bool { return b.UUID == card.UUID }) {
			return nil
		}
		footprint = append(footprint, placement.Booking{UUID: card.UUID, Load: c.Share.On(card.MemoryMiB)})
	}
	if len(footprint) != c.Share.Cards {
		return nil
	}
	return footprint
}

// choiceOf returns the node that was chosen for an unbound pod, and when that
// choice runs out. The node is empty if there is no choice, or no longer one.
func choiceOf(pod *corev1.Pod, now time.Time, lifetime time.Duration) (node string, expires time.Time) {
	nanoseconds, err := strconv.ParseInt(pod.Annotations[annotationTime], 10, 64)
	chosen, node := time.Unix(0, nanoseconds), pod.Annotations[annotationNode]
	switch expires = chosen.Add(lifetime); {
	case err != nil || node == "":
		return "", expires
	case chosen.After(now.Add(clockSkew)) || len(pod.Spec.SchedulingGates) > 0:
		return "", expires // no extender wrote this
	case now.Before(expires):
		return node, expires
	case pod.Status.NominatedNodeName == node:
		return node, now.Add(lifetime) // the scheduler is still at it, and waits for a volume, say
	}
	return "", expires
}
