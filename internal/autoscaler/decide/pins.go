package decide

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// cluster-autoscaler's annotations, which mean the same here.
const (
	// AnnotationSafeToEvict on a pod is "true", "false" or "on-completion".
	AnnotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// AnnotationSafeLocalVolumes on a pod lists the local volumes that it can lose.
	AnnotationSafeLocalVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	// AnnotationScaleDownDisabled set to "true" keeps a node.
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// The controllers whose ways are known.
var (
	noController          = schema.GroupKind{}
	daemonSet             = schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}
	replicaSet            = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	statefulSet           = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	job                   = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	replicationController = schema.GroupKind{Kind: "ReplicationController"}
	rollout               = schema.GroupKind{Group: v1alpha1.GroupName, Kind: "Rollout"}
)

func controllerOf(pod *corev1.Pod) schema.GroupKind {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	}
	return noController
}

// LeftBehind reports whether a pod goes with its node rather than move: it has
// finished, or is a DaemonSet's or a static one.
func LeftBehind(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return static || request.Finished(pod) || controllerOf(pod) == daemonSet
}

// pin completes "the pod ..." with why it has to stay, and is "" if it may be moved.
func (r *Rules) pin(pod *corev1.Pod, hasBudget bool) string {
	controller, safe := controllerOf(pod), pod.Annotations[AnnotationSafeToEvict]
	// Any other pod may be a training run or a notebook.
	interchangeable := controller == replicaSet || controller == replicationController || controller == rollout
	switch {
	case safe == "false":
		return "is annotated as not safe to evict"
	case safe == "on-completion":
		return "is annotated as safe to evict only once it has finished"
	case namesNode(pod):
		return "would be replaced by one that names the same node"
	case safe == "true":
		return ""
	case !interchangeable && deviceOf(pod) != "":
		return "holds " + deviceOf(pod) + ", and is not annotated as safe to evict"
	case corev1helpers.PodPriority(pod) < r.ExpendableBelow:
		return ""
	case controller == noController:
		return "has no controller to replace it"
	case corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, new(RemovingTaint()), false):
		return "tolerates the taint of a drain, so its replacement could come back"
	case r.SkipCustomControllerPods && !interchangeable && controller != statefulSet && controller != job:
		return "belongs to a " + controller.Kind + ", which may not replace it"
	case r.SkipSystemPods && pod.Namespace == metav1.NamespaceSystem && !hasBudget:
		return "is a system pod without a disruption budget"
	}
	if volume := localVolume(pod); r.SkipLocalStorage && volume != "" {
		return "has the local volume " + volume
	}
	return ""
}

// deviceOf names a card that the pod holds, or a device that may be one, or is "".
func deviceOf(pod *corev1.Pod) string {
	if held := request.HoldingOf(pod); len(held.Footprint)+len(held.Ungranted) > 0 || held.Unreadable != nil {
		return "a card"
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return "the device claim " + pod.Spec.ResourceClaims[0].Name
	}
	// MIG slices and other makers' accelerators have names of every kind.
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		group, _, _ := strings.Cut(string(name), "/")
		if amount := requests[name]; !amount.IsZero() && v1helper.IsExtendedResourceName(name) &&
			!request.IsOwnName(name) && !slices.Contains(request.UnadvertisedGroups(), group) {
			return "the device " + string(name)
		}
	}
	return ""
}

// localVolume names a volume that would be lost with the pod or its node, and that the pod has not said it can lose, or is "".
func localVolume(pod *corev1.Pod) string {
	safe := strings.FieldsFunc(pod.Annotations[AnnotationSafeLocalVolumes], func(r rune) bool { return r == ',' || r == ' ' })
	for _, v := range pod.Spec.Volumes {
		local := v.HostPath != nil || v.Ephemeral != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		if local && !slices.Contains(safe, v.Name) {
			return v.Name
		}
	}
	return ""
}
