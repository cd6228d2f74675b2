package handover

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
)

// fieldOwner is the same under any name of the program, since [cordonsWithoutNote] goes by it.
const fieldOwner = client.FieldOwner("stowage")

// take makes one attempt at a step.
func (h *Handover) take(ctx context.Context, s *state, step Step, report func(string)) error {
	node := s.Node
	// The lock makes sure that the step is still the right one.
	before := kube.LockedPatch(node.DeepCopy())
	switch step.Action {
	case Cordon:
		if !node.Spec.Unschedulable {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationHandoverCordoned, "true")
		} else if s.staysCordoned() {
			delete(node.Annotations, v1alpha1.AnnotationHandoverCordoned)
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationHandover, string(h.Direction))
		node.Spec.Unschedulable = true
	case StopPlugin:
		node.Labels[LabelOperatorPlugin] = "false"
	case StartPlugin:
		node.Labels[LabelOperatorPlugin] = "true"
	case OptIn:
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelManageGPUs, "true")
	case OptOut:
		delete(node.Labels, v1alpha1.LabelManageGPUs)
	case Finish:
		if slices.ContainsFunc(s.Pods, func(pod corev1.Pod) bool { return pod.Name == probeName(node) }) {
			if err := h.removeProbe(ctx, node); err != nil {
				return err
			}
		}
		node.Spec.Unschedulable = s.staysCordoned()
		delete(node.Annotations, v1alpha1.AnnotationHandover)
		delete(node.Annotations, v1alpha1.AnnotationHandoverCordoned)

	case Evict, EvictDaemons:
		if err := h.returns.check(step); err != nil {
			return err
		}
		return h.evict(ctx, step.pods, report)
	case ClearResources:
		return kube.RemoveNodeResources(ctx, h.Client, node, s.listed())
	case FlushKubelet:
		_, err := h.probe(ctx, node) // which is rejected
		h.flushed = err == nil
		return h.bearDenial(err, report)
	case ProbeKubelet:
		rejection, err := h.probe(ctx, node)
		if h.admitted = err == nil && rejection == ""; rejection != "" {
			return awaiting("the kubelet rejects the probe, as it does for 5 minutes if it restarted soon after the plugin left: " + rejection)
		}
		return h.bearDenial(err, report)

	case AwaitPluginGone:
		return awaiting(fmt.Sprintf("the node still offers %v; a device plugin that the GPU Operator does not run is yours to stop, "+
			"as by keeping its DaemonSet off the node", Advertised(node.Status.Allocatable)))
	case AwaitKubelet:
		return awaiting(fmt.Sprintf("the kubelet still counts %v; if that lasts over 5 minutes, a device plugin is running with no healthy card, "+
			"and has to be stopped", Advertised(node.Status.Capacity)))
	case AwaitPluginReady:
		return awaiting("the node offers no card yet; if that lasts, look at the GPU Operator's device plugin pod on the node, " +
			"or give --no-plugin if none is meant to run")
	}
	return h.Client.Patch(ctx, node, before, fieldOwner)
}

// evict asks each pod to go, within its disruption budget. One that must stay does not hold up the others.
func (h *Handover) evict(ctx context.Context, pods []*corev1.Pod, report func(string)) error {
	var held error
	_, running := split(pods, terminating)
	for _, pod := range running {
		report("Evict " + nameOf(pod))
		eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
		switch err := h.Client.SubResource("eviction").Create(ctx, pod, eviction); {
		case apierrors.IsTooManyRequests(err):
			held = awaiting(fmt.Sprintf("pod %s may not be evicted yet; make room for its peers elsewhere, or relax its budget: %s", nameOf(pod), causeOf(err)))
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("evicting pod %s: %w", nameOf(pod), err)
		}
	}
	if held != nil {
		return held
	}
	return awaiting("waiting for " + someOf(pods) + " to stop; if that outlasts the grace period, look at the finalizers and the kubelet")
}

// causeOf names the budget, which the error's own message does not.
func causeOf(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return cause.Message
	}
	return err.Error()
}
