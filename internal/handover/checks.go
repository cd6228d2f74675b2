package handover

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

func obstacles(s *state, o Options, leaving []*corev1.Pod) (found []string) {
	// Going back needs no kubelet, unless it has pods to stop.
	if !kube.IsNodeReady(s.Node) && (o.Direction == Adopt || len(leaving) > 0) {
		found = append(found, "the node is not Ready; repair its kubelet first")
	}
	// Whoever paused the plugin will write back the value that it had.
	if value := s.Node.Labels[LabelOperatorPlugin]; !slices.Contains([]string{"", "true", "false"}, value) {
		found = append(found, fmt.Sprintf("the label %s is %q, as while the GPU Operator changes the driver or the MIG layout; "+
			"wait until it is true or false", LabelOperatorPlugin, value))
	}
	if o.Direction == Adopt {
		found = append(found, inventoryObstacles(s.Inventory)...)
	}
	_, running := split(leaving, terminating)
	found = append(found, about(running, isStatic, "static pods cannot be evicted: %s; remove their manifests from the node")...)
	if !o.Force {
		found = append(found, about(running, isBare, "no controller would replace %s; move such pods yourself, or give --force")...)
	}
	if !o.DeleteEmptyDirData {
		found = append(found, about(running, hasLocalData, "the emptyDir volumes of %s would be lost; give --delete-emptydir-data to accept that")...)
	}
	return found
}

func inventoryObstacles(inventory *v1alpha1.NodeInventory) []string {
	if inventory == nil {
		return []string{"the node has no NodeInventory; run stowage-agent on it first"}
	}
	switch ready, cards := meta.FindStatusCondition(inventory.Status.Conditions, v1alpha1.ConditionReady), inventory.Status.GPUs; {
	case ready == nil:
		return []string{"the node's NodeInventory is not Ready; see the log of its stowage-agent"}
	case ready.Status != metav1.ConditionTrue:
		return []string{"the node's NodeInventory is not Ready: " + ready.Message}
	case len(cards) == 0:
		return []string{"stowage-agent has found no card on the node; check that it can reach NVIDIA's driver"}
	case !slices.ContainsFunc(cards, func(card v1alpha1.GPU) bool { return !card.MIG }):
		return []string{"all the node's cards are in MIG mode, which Stowage leaves alone; switch MIG off first"}
	}
	return nil
}

func warnings(s *state, o Options, leaving []*corev1.Pod) (found []string) {
	if s.Node.Spec.Unschedulable && !s.staysCordoned() {
		found = append(found, "an earlier run cordoned the node, so it will be uncordoned; to keep it cordoned, first remove its annotation "+
			v1alpha1.AnnotationHandoverCordoned)
	}
	if s.probeDenial != nil {
		found = append(found, unprobed(s.probeDenial))
	}
	if o.Direction == Release {
		if !s.hasOperator() && !s.simulated() && !s.offered() {
			found = append(found, "the GPU Operator does not manage this node, so start its device plugin yourself afterwards")
		}
		return append(found, about(leaving, request.UsesOwnNames, "only nodes whose cards are Stowage's can replace %s")...)
	}
	if !s.hasOperator() && !s.simulated() && s.offered() {
		found = append(found, "the GPU Operator does not manage this node, so stop its device plugin yourself once the pods are evicted")
	}
	if s.Inventory != nil {
		if slices.ContainsFunc(s.Inventory.Status.GPUs, func(card v1alpha1.GPU) bool { return card.MIG }) {
			found = append(found, "nothing will hand out the node's cards that are in MIG mode")
		}
		if c := meta.FindStatusCondition(s.Inventory.Status.Conditions, v1alpha1.ConditionFailsClosed); c != nil && c.Status == metav1.ConditionFalse {
			found = append(found, "the node does not fail closed: "+c.Message)
		}
	}
	notOurs := func(pod *corev1.Pod) bool { return pod.Spec.SchedulerName != v1alpha1.SchedulerName }
	return append(found, about(leaving, notOurs,
		"Stowage did not place %s; replacements can use this node only from a namespace labelled "+v1alpha1.LabelManaged+"=true")...)
}
