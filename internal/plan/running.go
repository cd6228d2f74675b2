package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/request"
)

// podsByOwner files the pods that have not ended under each of their owners and under their own name, oldest first.
func podsByOwner(pods []*corev1.Pod) map[input.Ref][]*corev1.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), request.Finished)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	owned := map[input.Ref][]*corev1.Pod{}
	for _, pod := range pods {
		for _, ref := range append(input.OwnersOf(pod), input.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}) {
			owned[ref] = append(owned[ref], pod)
		}
	}
	return owned
}

// modelOf returns a pod like one that the cluster has, as it was before it was scheduled.
func modelOf(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Annotations, v1alpha1.AnnotationGrant)
	pod.Spec.NodeName, pod.Spec.SchedulingGates = "", nil
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}

// needs is what a pod asks of its node. A pod that is replaced by one with the
// same needs, as for a new image, leaves just the room that its successor takes.
type needs struct {
	Demand       string
	Requests     corev1.ResourceList
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Spread       []corev1.TopologySpreadConstraint
	Tolerations  []corev1.Toleration
	HostPorts    []int32
	// A class decides whether the pod is admitted, and which ResourceQuotas count it.
	PriorityClass string
	RuntimeClass  *string
}

func needsOf(pod *corev1.Pod) *needs {
	spec := &pod.Spec
	n := &needs{
		Requests:     resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}),
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Spread: spec.TopologySpreadConstraints,
		PriorityClass: spec.PriorityClassName, RuntimeClass: spec.RuntimeClassName,
		// Admission and the DaemonSet controller add these.
		Tolerations: slices.DeleteFunc(slices.Clone(spec.Tolerations), func(t corev1.Toleration) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") }),
	}
	delete(n.Requests, v1alpha1.ResourceGPUMemory) // the demand has it, rounded
	if demand, err := request.Demand(pod); err == nil {
		n.Demand = demand.Key()
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				n.HostPorts = append(n.HostPorts, port.HostPort)
			}
		}
	}
	return n
}

// metBy reports whether the pod has a node that it will keep, and these needs.
func (n *needs) metBy(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && equality.Semantic.DeepEqual(n, needsOf(pod))
}

// hasClaimsOf reports whether the pod mounts every claim that the model names. Another may be missing, or in another zone.
func hasClaimsOf(model, pod *corev1.Pod) bool {
	for _, wanted := range model.Spec.Volumes {
		if claim := wanted.PersistentVolumeClaim; claim != nil && !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.ClaimName
		}) {
			return false
		}
	}
	return true
}
