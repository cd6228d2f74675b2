// Package request translates between Kubernetes objects and the engine's
// values: a pod into a demand, whichever dialect it asks in; a grant to and
// from its annotation; a node into cards and pools; and a GPUQuota into limits.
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
	// Container is empty if the fault is in an annotation.
	Container string
	// Name is the resource's or the annotation's.
	Name string
	// Problem completes a sentence that starts with the name.
	Problem string
}

func (e *Error) Error() string {
	if e.Container == "" {
		return fmt.Sprintf("annotation %s %s", e.Name, e.Problem)
	}
	return fmt.Sprintf("container %s: %s %s", e.Container, e.Name, e.Problem)
}

// Demand returns what the pod asks of a node, in any dialect. The error is an [*Error].
func Demand(pod *corev1.Pod) (*placement.Demand, error) {
	demand := &placement.Demand{Resources: Resources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))}
	plain, asking := true, 0
	for container, role := range containers(pod) {
		share, err := shareOf(container)
		if err != nil {
			return nil, err
		}
		if share.Cards > 0 {
			demand.Containers = append(demand.Containers, placement.Container{Name: container.Name, Role: role, Share: share})
			plain = plain && isPlain(limits(container.Resources.Limits), share)
		}
		asks, err := limits(container.Resources.Limits).poolAsks()
		if err != nil {
			err.Container = container.Name
			return nil, err
		}
		if len(asks) > 0 {
			demand.Pinned = append(demand.Pinned, placement.Pinned{Name: container.Name, Role: role, Asks: asks})
		}
		if share.Cards > 0 || len(asks) > 0 {
			if asking++; asking > maxAskingContainers {
				return nil, tooManyContainers(container)
			}
		}
	}
	if err := addPoolRules(demand, pod); err != nil {
		return nil, err
	}
	if !demand.WantsCards() {
		return demand, nil
	}
	if err := checkSelectorSizes(pod.Annotations); err != nil {
		return nil, err
	}
	demand.ByCount, demand.Models = plain, splitList(pod.Annotations[v1alpha1.AnnotationGPUModels])
	if err := addHAMiRules(&demand.Selector, pod.Annotations); err != nil {
		return nil, err
	}
	return demand, nil
}

// SelectorEdited reports whether the annotations that bear on the pod's demand differ.
func SelectorEdited(before, after *corev1.Pod) bool {
	return slices.ContainsFunc([]string{v1alpha1.AnnotationGPUModels, v1alpha1.AnnotationNUMA, hamiUseType, hamiNoUseType, hamiUseUUID, hamiNoUseUUID, hamiMode},
		func(key string) bool { return before.Annotations[key] != after.Annotations[key] })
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

// splitList returns the distinct items of a comma-separated list, sorted.
func splitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}
