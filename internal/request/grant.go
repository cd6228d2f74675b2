package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	stored, err := ParseGrants(annotation)
	if err != nil {
		return nil, err
	}
	var grant placement.Grant
	for container, role := range containers(pod) {
		if given, ok := stored[container.Name]; ok {
			grant = append(grant, given.of(container.Name, role))
		}
	}
	if len(grant) != len(stored) {
		return nil, errors.New("it names a container that the pod does not have")
	}
	return grant, nil
}

// StoredGrant is one container's part of a grant annotation.
type StoredGrant struct {
	v1alpha1.ContainerGrant
	// Cores is Exclusive, with its CPU lists parsed.
	Cores []placement.CoreGrant
}

// ParseGrants returns an annotation's grants by container. The scheduler and the
// agent both read it here, so that both hold it to the same limits.
func ParseGrants(annotation string) (map[string]StoredGrant, error) {
	var wire v1alpha1.Grant
	if err := json.Unmarshal([]byte(annotation), &wire); err != nil {
		return nil, err
	}
	if wire.Version != v1alpha1.GrantVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", wire.Version, v1alpha1.GrantVersion)
	}
	grants, cpusLeft := make(map[string]StoredGrant, len(wire.Containers)), maxGrantedCPUs
	for _, name := range slices.Sorted(maps.Keys(wire.Containers)) {
		given := wire.Containers[name]
		cores, err := parseCores(given.Exclusive, &cpusLeft)
		if err = cmp.Or(err, checkCards(given.GPUs), checkShared(given.Shared), checkNUMA(given.NUMANode)); err != nil {
			return nil, fmt.Errorf("container %.63q %w", name, err)
		}
		grants[name] = StoredGrant{given, cores}
	}
	return grants, nil
}

func (g StoredGrant) of(container string, role placement.Role) placement.ContainerGrant {
	grant := placement.ContainerGrant{Name: container, Role: role, Cores: g.Cores, Shared: (*placement.SharedGrant)(g.Shared)}
	for _, gpu := range g.GPUs {
		grant.Cards = append(grant.Cards, placement.CardGrant{UUID: gpu.UUID, Index: int(gpu.Index), Model: gpu.Model, Load: loadOf(gpu)})
	}
	if g.NUMANode != nil {
		grant.NUMA = new(int(*g.NUMANode))
	}
	return grant
}

func parseCores(given []v1alpha1.ExclusiveGrant, cpusLeft *int) (parsed []placement.CoreGrant, _ error) {
	taken := sets.New[int]()
	for _, cores := range given {
		cpus, cpusErr := ParseCPUs(cores.CPUs)
		held, heldErr := ParseCPUs(cores.Held)
		if cpusErr != nil || heldErr != nil || !cpus.IsSubsetOf(held) || taken.HasAny(held.UnsortedList()...) {
			return nil, fmt.Errorf("runs on the CPUs %.60q and holds %.60q in the pool %.63q", cores.CPUs, cores.Held, cores.Pool)
		}
		if *cpusLeft -= held.Size(); *cpusLeft < 0 {
			return nil, fmt.Errorf("takes the grant to more than %d CPUs", maxGrantedCPUs)
		}
		taken.Insert(held.UnsortedList()...)
		parsed = append(parsed, placement.CoreGrant{Pool: cores.Pool, CPUs: cpus, Held: held})
	}
	return parsed, nil
}

func checkCards(gpus []v1alpha1.GPUGrant) error {
	if len(gpus) > v1alpha1.MaxGPUs {
		return fmt.Errorf("has %d cards, more than any node", len(gpus))
	}
	for i, gpu := range gpus {
		if gpu.UUID == "" || !plausible(loadOf(gpu)) {
			return fmt.Errorf("has %d%% and %dMi of card %.63q", gpu.Percent, gpu.MemoryMiB, gpu.UUID)
		}
		if slices.ContainsFunc(gpus[:i], func(earlier v1alpha1.GPUGrant) bool { return earlier.UUID == gpu.UUID }) {
			return fmt.Errorf("has card %.63q twice", gpu.UUID)
		}
	}
	return nil
}

func checkShared(shared *v1alpha1.SharedGrant) error {
	if shared != nil && (shared.Pool == "" || shared.MilliCPU < 1 || shared.MilliCPU > maxMilliCPU) {
		return fmt.Errorf("has %d thousandths of a CPU in the shared pool %.63q", shared.MilliCPU, shared.Pool)
	}
	return nil
}

func checkNUMA(node *int32) error {
	if node != nil && *node < 0 {
		return fmt.Errorf("has the NUMA node %d", *node)
	}
	return nil
}

func loadOf(gpu v1alpha1.GPUGrant) placement.Load {
	return placement.Load{Percent: gpu.Percent, MemoryMiB: gpu.MemoryMiB}
}

func plausible(load placement.Load) bool {
	return load.Percent >= 0 && load.Percent <= placement.WholeCard &&
		load.MemoryMiB >= 0 && load.MemoryMiB <= v1alpha1.MaxGPUMemoryMiB
}
