package revision

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/request"
)

// CheckLiveResize returns why a running container cannot be given another amount of CPU or memory, or nil if it can.
func CheckLiveResize(c *corev1.Container, name corev1.ResourceName) error {
	alone := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{*c}}}
	switch {
	case name == corev1.ResourceCPU && request.MayAskForPools(alone):
		return errors.New("the cpu of a container with a cpuset, or in another CPU pool, cannot change as it runs")
	case slices.Contains(c.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: name, RestartPolicy: corev1.RestartContainer}):
		return fmt.Errorf("the Rollout's resizePolicy restarts the container for a change of %s", name)
	}
	return nil
}
