package request

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// maxGrantedCPUs is for all containers, of which several may hold the same. Six bytes of a grant can name ten thousand.
const maxGrantedCPUs = 8 * v1alpha1.MaxCPUs

// EncodeGrant returns the value of the grant annotation.
func EncodeGrant(grant placement.Grant) string {
	wire := v1alpha1.Grant{Version: v1alpha1.GrantVersion, Containers: map[string]v1alpha1.ContainerGrant{}}
	for _, container := range grant {
		var given v1alpha1.ContainerGrant
		for _, card := range container.Cards {
			given.GPUs = append(given.GPUs, v1alpha1.GPUGrant{
				UUID: card.UUID, Index: int32(card.Index), Model: card.Model,
				Percent: card.Percent, MemoryMiB: card.MemoryMiB,
			})
		}
		for _, cores := range container.Cores {
			given.Exclusive = append(given.Exclusive, v1alpha1.ExclusiveGrant{Pool: cores.Pool, CPUs: cores.CPUs.String(), Held: cores.Held.String()})
		}
		if container.NUMA != nil {
			given.NUMANode = new(int32(*container.NUMA))
		}
		given.Shared = (*v1alpha1.SharedGrant)(container.Shared)
		wire.Containers[container.Name] = given
	}
	encoded, _ := json.Marshal(wire) // strings and integers always encode
	return string(encoded)
}

// Grant returns the pod's grant, or nil if it has none.
func Grant(pod *corev1.Pod) (placement.Grant, error) {
	annotation, ok := pod.Annotations[v1alpha1.AnnotationGrant]
	if !ok {
		return nil, nil
	}
	grant, err := decodeGrant(pod, annotation)
	if err != nil {
		return nil, fmt.Errorf("pod %s/%s has an unreadable %s: %w", pod.Namespace, pod.Name, v1alpha1.AnnotationGrant, err)
	}
	return grant, nil
}

func decodeGrant(pod *corev1.Pod, annotation string) (placement.Grant, error) {
	var wire v1alpha1.Grant
	if err := json.Unmarshal([]byte(annotation), &wire); err != nil {
		return nil, err
	}
	if wire.Version != v1alpha1.GrantVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", wire.Version, v1alpha1.GrantVersion)
	}
	var grant placement.Grant
	cpusLeft := maxGrantedCPUs
	for container, role := range containers(pod) {
		given, ok := wire.Containers[container.Name]
		if !ok {
			continue
		}
		decoded, err := decodeContainer(given, &cpusLeft)
		if err != nil {
			return nil, fmt.Errorf("container %s %w", container.Name, err)
		}
		decoded.Name, decoded.Role = container.Name, role
		grant = append(grant, decoded)
	}
	if len(grant) != len(wire.Containers) {
		return nil, errors.New("it names a container that the pod does not have")
	}
	return grant, nil
}

func decodeContainer(given v1alpha1.ContainerGrant, cpusLeft *int) (decoded placement.ContainerGrant, _ error) {
	if len(given.GPUs) > v1alpha1.MaxGPUs {
		return decoded, fmt.Errorf("has %d cards, more than any node", len(given.GPUs))
	}
	for _, gpu := range given.GPUs {
		load := placement.Load{Percent: gpu.Percent, MemoryMiB: gpu.MemoryMiB}
		if gpu.UUID == "" || !plausible(load) {
			return decoded, fmt.Errorf("has %d%% and %dMi of card %q", gpu.Percent, gpu.MemoryMiB, gpu.UUID)
		}
		decoded.Cards = append(decoded.Cards, placement.CardGrant{UUID: gpu.UUID, Index: int(gpu.Index), Model: gpu.Model, Load: load})
	}
	for _, cores := range given.Exclusive {
		cpus, cpusErr := ParseCPUs(cores.CPUs)
		held, heldErr := ParseCPUs(cores.Held)
		if cpusErr != nil || heldErr != nil || !cpus.IsSubsetOf(held) {
			return decoded, fmt.Errorf("runs on the CPUs %.60q and holds %.60q", cores.CPUs, cores.Held)
		}
		if *cpusLeft -= held.Size(); *cpusLeft < 0 {
			return decoded, fmt.Errorf("takes the grant to more than %d CPUs", maxGrantedCPUs)
		}
		decoded.Cores = append(decoded.Cores, placement.CoreGrant{Pool: cores.Pool, CPUs: cpus, Held: held})
	}
	if shared := given.Shared; shared != nil && (shared.MilliCPU < 1 || shared.MilliCPU > maxMilliCPU) {
		return decoded, fmt.Errorf("has %dm of the shared pool %q", shared.MilliCPU, shared.Pool)
	}
	if decoded.Shared = (*placement.SharedGrant)(given.Shared); given.NUMANode != nil {
		decoded.NUMA = new(int(*given.NUMANode))
	}
	return decoded, nil
}

func plausible(load placement.Load) bool {
	return load.Percent >= 0 && load.Percent <= placement.WholeCard &&
		load.MemoryMiB >= 0 && load.MemoryMiB <= v1alpha1.MaxGPUMemoryMiB
}
