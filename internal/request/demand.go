// Package request translates between Kubernetes objects and the engine's
// values: a pod into a demand, a grant to and from its annotation, and an
// inventory into cards.
package request

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// Error is a request that no node could ever honour as it is written.
type Error struct {
	Container string
	Resource  corev1.ResourceName
	// Problem completes a sentence that starts with the resource's name.
	Problem string
}

func (e *Error) Error() string {
	return fmt.Sprintf("container %s: %s %s", e.Container, e.Resource, e.Problem)
}

// Demand returns what the pod asks of a node. The error is an [*Error].
func Demand(pod *corev1.Pod) (*placement.Demand, error) {
	demand := &placement.Demand{Resources: Resources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))}
	for container, role := range containers(pod) {
		share, err := nativeShare(container)
		if err != nil {
			return nil, err
		}
		if share.Cards > 0 {
			demand.Containers = append(demand.Containers, placement.Container{Name: container.Name, Role: role, Share: share})
		}
	}
	if demand.WantsCards() {
		demand.Models = parseModels(pod.Annotations[v1alpha1.AnnotationGPUModels])
	}
	return demand, nil
}

// Resources picks CPU and memory from a list.
func Resources(list corev1.ResourceList) placement.Resources {
	return placement.Resources{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value()}
}

// containers yields the pod's containers in the order in which they start.
func containers(pod *corev1.Pod) iter.Seq2[*corev1.Container, placement.Role] {
	return func(yield func(*corev1.Container, placement.Role) bool) {
		for i := range pod.Spec.InitContainers {
			container, role := &pod.Spec.InitContainers[i], placement.Init
			if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				role = placement.Sidecar
			}
			if !yield(container, role) {
				return
			}
		}
		for i := range pod.Spec.Containers {
			if !yield(&pod.Spec.Containers[i], placement.App) {
				return
			}
		}
	}
}

func parseModels(list string) placement.Models {
	var models placement.Models
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			models = append(models, name)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}
