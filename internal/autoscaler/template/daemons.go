package template

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/controller/daemon"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/whatif"
)

// Daemons returns the pods, not bound, that the DaemonSets would put on a new node of the group.
func Daemons(node *v1alpha1.ResolvedNode, group string, sets []appsv1.DaemonSet) (pods []*corev1.Pod) {
	sample, _ := whatif.NewNode(node, group, group)
	for i := range sets {
		set := &sets[i]
		if runs, _ := daemon.NodeShouldRunDaemonPod(logr.Discard(), sample, set); !runs || set.DeletionTimestamp != nil {
			continue
		}
		pod := daemon.NewPod(set.DeepCopy(), "")
		pod.Name, pod.UID = set.Name, set.UID
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		// Only a pod, and not a template, gets requests from its limits and host ports from the host's network.
		coredefaults.SetObjectDefaults_Pod(pod)
		pods = append(pods, pod)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return pods
}

// Less returns the node without what the pods request.
func Less(node *v1alpha1.ResolvedNode, pods []*corev1.Pod) *v1alpha1.ResolvedNode {
	node = node.DeepCopy()
	for _, pod := range pods {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		for name, amount := range requests {
			if left, listed := node.Allocatable[name]; listed {
				if left.Sub(amount); left.Sign() < 0 {
					left.Set(0)
				}
				node.Allocatable[name] = left
			}
		}
	}
	return node
}
