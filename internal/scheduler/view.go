package scheduler

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// node returns the engine's view of a node with the pods that info lists.
func (l *ledger) node(info fwk.NodeInfo) placement.Node { return l.nodeWith(info, info.GetPods()) }

// emptyNode has info's CPU and memory in use, but nothing on its cards and in its pools.
func (l *ledger) emptyNode(info fwk.NodeInfo) placement.Node {
	l.mu.RLock()
	inventory, pools := l.inventories[info.Node().Name], l.pools[info.Node().Name]
	l.mu.RUnlock()
	node, size, used := request.Node(info.Node(), inventory), info.GetAllocatable(), info.GetRequested()
	node.Allocatable = placement.Resources{MilliCPU: size.GetMilliCPU(), MemoryBytes: size.GetMemory()}
	node.Free = placement.Resources{MilliCPU: size.GetMilliCPU() - used.GetMilliCPU(), MemoryBytes: size.GetMemory() - used.GetMemory()}
	node.CPUPools = request.WithPluginPools(pools, info.Node())
	return node
}

// nodeWith charges the empty node for the pods. Those that are not on a
// node yet are nominees, which the framework adds to hold room for them.
func (l *ledger) nodeWith(info fwk.NodeInfo, pods []fwk.PodInfo) placement.Node {
	node := l.emptyNode(info)
	l.countForPlugins(&node, info.Node(), pods)
	if len(node.Cards)+len(node.CPUPools) == 0 {
		return node
	}
	var nominees []*corev1.Pod
	var leaving []booking
	for _, podInfo := range pods {
		pod := podInfo.GetPod()
		if pod.Spec.NodeName == "" {
			nominees = append(nominees, pod)
		} else if held := l.holdingOf(pod.UID); held != nil {
			b := booking{held.Footprint, held.CPUs}
			if held.MayUseAnyCard(info.Node()) {
				b.cards = node.Whole()
			}
			if held.Unreadable != nil {
				b.cpus = node.CPUPools.Whole()
			}
			if b.addTo(&node); pod.DeletionTimestamp != nil {
				leaving = append(leaving, b)
			}
		}
	}
	holdForNominees(&node, nominees, leaving)
	return node
}

// countForPlugins sums what the pods have asked of device plugins, as the stock plugin would.
func (l *ledger) countForPlugins(view *placement.Node, node *corev1.Node, pods []fwk.PodInfo) {
	requested := func(name corev1.ResourceName) (sum int64) {
		for _, pod := range pods {
			sum += pod.CalculateResource().Resource.GetScalarResources()[name]
		}
		return sum
	}
	for i := range view.CPUPools {
		if pool := &view.CPUPools[i]; pool.Kind.OfPlugin() {
			pool.Booked = requested(corev1.ResourceName(request.PoolerPrefix + pool.Name))
		}
	}
	if view.Plugin.Present {
		if view.Plugin.Taken = requested(request.NvidiaGPU); l.closure(node, pods) != "" {
			view.Plugin.Taken = view.Plugin.Cards
		}
	}
}

// booking is what a node is charged for one pod.
type booking struct {
	cards placement.Footprint
	cpus  placement.CPUFootprint
}

func (b booking) addTo(node *placement.Node) {
	node.Book(b.cards)
	node.CPUPools.Book(b.cpus)
}

func (b booking) removeFrom(node *placement.Node) {
	node.Release(b.cards)
	node.CPUPools.Release(b.cpus)
}

// closure says why all of a node's cards are closed, and is "" if they are not.
func (l *ledger) closure(node *corev1.Node, pods []fwk.PodInfo) string {
	for _, podInfo := range pods {
		pod := podInfo.GetPod()
		if held := l.holdingOf(pod.UID); held != nil && held.MayUseAnyCard(node) {
			return held.Doubt(pod)
		}
	}
	return ""
}
