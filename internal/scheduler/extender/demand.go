package extender

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

func asksForVCuda(pod *corev1.Pod) bool {
	return request.Asks(pod, request.VCudaCore, request.VCudaMemory)
}

// demandOf returns what the pod asks of gpu-manager.
func demandOf(pod *corev1.Pod) (*placement.Demand, error) {
	demand, err := request.Demand(pod)
	if err == nil {
		demand.Containers = vcudaContainers(pod, demand.Containers)
	}
	return demand, err
}

// vcudaContainers returns those of the demand that ask gpu-manager for cards.
func vcudaContainers(pod *corev1.Pod, all []placement.Container) []placement.Container {
	asking := sets.New[string]()
	for _, specs := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range specs {
			if cores := specs[i].Resources.Limits[request.VCudaCore]; !cores.IsZero() {
				asking.Insert(specs[i].Name)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c placement.Container) bool { return !asking.Has(c.Name) })
}

// apps leaves out init containers, as gpu-manager does.
func apps(containers []placement.Container) []placement.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c placement.Container) bool { return c.Role != placement.App })
}
