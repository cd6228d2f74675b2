package e2e

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

type podOption func(*corev1.Pod)

func limit(name corev1.ResourceName, amount string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits[name] = resource.MustParse(amount) }
}

func percent(p int) podOption { return limit(v1alpha1.ResourceGPUPercent, fmt.Sprint(p)) }

func annotated(key, value string) podOption {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func highPriority(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" }

// slowToStop keeps a deleted pod terminating until [lab.kill].
func slowToStop(pod *corev1.Pod) {
	pod.Spec.TerminationGracePeriodSeconds = new(int64(3600))
	annotated(v1alpha1.AnnotationSandboxStopAfter, "1h")(pod)
}

func all(options ...podOption) podOption {
	return func(pod *corev1.Pod) {
		for _, option := range options {
			option(pod)
		}
	}
}

// scheduledBy with an empty name leaves the choice to admission.
func scheduledBy(name string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.SchedulerName = name }
}

func onNode(name string) podOption { return func(pod *corev1.Pod) { pod.Spec.NodeName = name } }

// initContainer adds one with the limits that the options set.
func initContainer(limits ...podOption) podOption {
	return func(pod *corev1.Pod) {
		added := (&lab{}).newPod("", limits...).Spec.Containers[0]
		added.Name = fmt.Sprint("init-", len(pod.Spec.InitContainers))
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, added)
	}
}

// asSidecar keeps the first init container running.
func asSidecar(pod *corev1.Pod) {
	pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
}

// unconditionally lets an update through although the scheduler or a node has written to the pod since it was read.
func unconditionally(pod *corev1.Pod) *corev1.Pod {
	pod.ResourceVersion = ""
	return pod
}
