package handover

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

// leaving returns the pods that have cards from the side which gives them up.
func (s *state) leaving(direction Direction) (pods []*corev1.Pod) {
	for i := range s.Pods {
		pod := &s.Pods[i]
		if request.Finished(pod) || pod.Name == probeName(s.Node) {
			continue
		}
		if direction == Adopt && (hasPluginCards(pod) || asksForMIG(pod)) || direction == Release && hasGrantedCards(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func hasGrantedCards(pod *corev1.Pod) bool {
	held := request.HoldingOf(pod)
	return len(held.Footprint) > 0 || held.Unreadable != nil
}

func asksForMIG(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(Advertised(c.Resources.Limits), isMIG)
	})
}

// ignoresCordon reports whether the pod's replacement could be placed on the cordoned node.
func ignoresCordon(pod *corev1.Pod) bool {
	owner, cordon := metav1.GetControllerOf(pod), &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return owner != nil && owner.Kind == "DaemonSet" || corev1helpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, cordon, false)
}

func isStatic(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

func isBare(pod *corev1.Pod) bool { return !isStatic(pod) && metav1.GetControllerOf(pod) == nil }

// hasLocalData leaves out volumes in memory, which most GPU pods have for /dev/shm.
func hasLocalData(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault
	})
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// split returns the pods that match, and the others.
func split(pods []*corev1.Pod, matches func(*corev1.Pod) bool) (matching, others []*corev1.Pod) {
	for _, pod := range pods {
		if matches(pod) {
			matching = append(matching, pod)
		} else {
			others = append(others, pod)
		}
	}
	return matching, others
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func namesOf(pods []*corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = nameOf(pod)
	}
	return names
}

// someOf keeps a sentence short on a node with many shares. The plan names them all.
func someOf(pods []*corev1.Pod) string { return words.Some(namesOf(pods), 3) }

// about returns a sentence on the pods that match, if there are any. Their names take the place of its %s.
func about(pods []*corev1.Pod, matches func(*corev1.Pod) bool, sentence string) []string {
	if matching, _ := split(pods, matches); len(matching) > 0 {
		return []string{fmt.Sprintf(sentence, someOf(matching))}
	}
	return nil
}

func hasPluginCards(pod *corev1.Pod) bool {
	held := request.HoldingOf(pod)
	return !request.Finished(pod) && held.Unreadable == nil && len(held.Ungranted) > 0
}
