package audit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

type cpuID struct {
	node   string
	number int
}

// coreHolders names the pod that holds each CPU.
type coreHolders map[cpuID]string

// book fails if another pod holds one of the pod's CPUs, or a container has fewer than it asked for.
// Within a pod, an init container may borrow those of a later one.
func (holders coreHolders) book(pod *corev1.Pod) error {
	given, err := grantOf(pod)
	if err != nil {
		return err
	}
	all := cpuset.New()
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		var wanted, granted int64
		for name, amount := range container.Resources.Limits {
			if strings.HasPrefix(string(name), "cores.stowage.dev/") {
				wanted += amount.Value()
			}
		}
		for _, cores := range given.Containers[container.Name].Exclusive {
			running, err := cpuset.Parse(cores.CPUs)
			if err != nil {
				return err
			}
			held, err := cpuset.Parse(cores.Held)
			if err != nil {
				return err
			}
			granted, all = granted+int64(running.Size()), all.Union(running, held)
		}
		if granted < wanted {
			return fmt.Errorf("container %s: granted %d CPUs, asked for %d cores", container.Name, granted, wanted)
		}
	}
	for _, number := range all.List() {
		id := cpuID{pod.Spec.NodeName, number}
		if other, taken := holders[id]; taken {
			return fmt.Errorf("CPU %d of %s is held by %s too", number, id.node, other)
		}
		holders[id] = nameOf(pod)
	}
	return nil
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
