package cli

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// usage is who holds what. It is the output of `stowage top -o json`.
type usage struct {
	Cards int `json:"cards"`
	// AllocatedCards counts each card by the larger of its compute and memory in use.
	AllocatedCards float64     `json:"allocatedCards"`
	Nodes          []nodeUsage `json:"nodes"`
	// Waiting is the pods that ask for cards or CPU pools and have no node.
	Waiting []podName `json:"waiting"`
}

type nodeUsage struct {
	Name               string      `json:"name"`
	MilliCPU           int64       `json:"milliCPU"`
	RequestedMilliCPU  int64       `json:"requestedMilliCPU"`
	MemoryMiB          int64       `json:"memoryMiB"`
	RequestedMemoryMiB int64       `json:"requestedMemoryMiB"`
	Cards              []cardUsage `json:"cards"`
	Pools              []poolUsage `json:"cpuPools,omitempty"`
	// DevicePlugin is set if one has the node's cards, which are then not listed.
	DevicePlugin bool `json:"devicePlugin,omitempty"`
	// Problems lists the pods whose cards or pools are not known, or are not there.
	Problems []string `json:"problems,omitempty"`
}

type cardUsage struct {
	UUID          string   `json:"uuid"`
	Index         int      `json:"index"`
	Model         string   `json:"model"`
	Healthy       bool     `json:"healthy"`
	MemoryMiB     int64    `json:"memoryMiB"`
	UsedPercent   int64    `json:"usedPercent"`
	UsedMemoryMiB int64    `json:"usedMemoryMiB"`
	Pods          []holder `json:"pods"`
}

type holder struct {
	podName
	Percent     int64 `json:"percent"`
	MemoryMiB   int64 `json:"memoryMiB"`
	Terminating bool  `json:"terminating,omitempty"`
}

type podName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func nameOf(pod *corev1.Pod) podName { return podName{pod.Namespace, pod.Name} }

func (p podName) String() string {
	if p.Namespace == metav1.NamespaceDefault {
		return p.Name
	}
	return p.Namespace + "/" + p.Name
}

func (p podName) asArguments() string {
	if p.Namespace == metav1.NamespaceDefault {
		return p.Name
	}
	return "-n " + p.Namespace + " " + p.Name
}

// newUsage covers the named nodes, or all. A namespace limits the pods that are
// listed, not those that are counted.
func newUsage(s *whatif.Snapshot, namespace string, nodes []string) *usage {
	u := &usage{Nodes: []nodeUsage{}, Waiting: []podName{}}
	listed := func(pod *corev1.Pod) bool { return namespace == "" || pod.Namespace == namespace }
	podsOn := map[string][]*corev1.Pod{}
	for _, pod := range s.Pods {
		if !request.Finished(pod) {
			podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
		}
	}
	for _, pod := range podsOn[""] {
		if demand, err := request.Demand(pod); listed(pod) && (err != nil || demand.WantsCards() || demand.WantsPools() && isOurs(pod)) {
			u.Waiting = append(u.Waiting, nameOf(pod))
		}
	}
	inventories := map[string]*v1alpha1.NodeInventory{}
	for _, inventory := range s.Inventories {
		inventories[inventory.Name] = inventory
	}

	var allocated int64
	for _, node := range s.Nodes {
		if len(nodes) > 0 && !slices.Contains(nodes, node.Name) {
			continue
		}
		state := request.Node(node, inventories[node.Name])
		n := newNodeUsage(node, &state, podsOn[node.Name], listed)
		n.addPools(inventories[node.Name], podsOn[node.Name], listed)
		u.Nodes = append(u.Nodes, n)
		for _, card := range state.Cards {
			u.Cards++
			allocated += card.Allocated()
		}
	}
	u.AllocatedCards = float64(allocated) / placement.WholeCard
	slices.SortFunc(u.Nodes, func(a, b nodeUsage) int { return cmp.Compare(a.Name, b.Name) })
	return u
}

// isOurs leaves out a pod that asks another scheduler for what only looks like a pool.
func isOurs(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == v1alpha1.SchedulerName || request.UsesOwnNames(pod)
}

// newNodeUsage books the pods on state as it goes.
func newNodeUsage(node *corev1.Node, state *placement.Node, pods []*corev1.Pod, listed func(*corev1.Pod) bool) nodeUsage {
	size := request.Resources(node.Status.Allocatable)
	u := nodeUsage{Name: node.Name, MilliCPU: size.MilliCPU, MemoryMiB: size.MemoryBytes >> 20, Cards: []cardUsage{}, DevicePlugin: state.Plugin.Present}
	holders := map[string][]holder{}
	var requestedBytes int64
	for _, pod := range pods {
		requested := request.Resources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
		u.RequestedMilliCPU += requested.MilliCPU
		requestedBytes += requested.MemoryBytes

		holding := request.HoldingOf(pod)
		if holding.MayUseAnyCard(node) {
			u.Problems = append(u.Problems, holding.Doubt(pod)+"; the node's cards take no new pods until it is deleted")
		}
		state.Book(holding.Footprint)
		for _, held := range holding.Footprint {
			if !slices.ContainsFunc(state.Cards, func(c placement.Card) bool { return c.UUID == held.UUID }) {
				u.Problems = append(u.Problems, "pod "+nameOf(pod).String()+" holds "+held.UUID+", which is not among the node's managed cards")
			}
			if listed(pod) {
				holders[held.UUID] = append(holders[held.UUID], holder{nameOf(pod), held.Percent, held.MemoryMiB, pod.DeletionTimestamp != nil})
			}
		}
	}
	u.RequestedMemoryMiB = requestedBytes >> 20
	for _, card := range state.Cards {
		held := append([]holder{}, holders[card.UUID]...)
		slices.SortStableFunc(held, func(a, b holder) int { return cmp.Compare(b.Percent, a.Percent) })
		u.Cards = append(u.Cards, cardUsage{
			UUID: card.UUID, Index: card.Index, Model: card.Model, Healthy: card.Healthy, MemoryMiB: card.MemoryMiB,
			UsedPercent: card.Booked.Percent, UsedMemoryMiB: card.Booked.MemoryMiB, Pods: held,
		})
	}
	return u
}
