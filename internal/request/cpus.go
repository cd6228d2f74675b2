package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// Cores returns a node's physical cores in ascending order. Each runs on all its threads.
func Cores(topology []v1alpha1.NUMACores) ([]placement.Core, error) {
	var cores []placement.Core
	seen := map[int]bool{}
	for _, numa := range topology {
		for _, list := range numa.Cores {
			parsed, err := ParseCPUs(list)
			if err != nil {
				return nil, err
			}
			threads := parsed.List()
			for _, cpu := range threads {
				if seen[cpu] {
					return nil, fmt.Errorf("CPU %d is in two cores", cpu)
				}
				seen[cpu] = true
			}
			cores = append(cores, placement.Core{NUMA: int(numa.NUMANode), Run: threads, Threads: threads})
		}
	}
	slices.SortFunc(cores, func(a, b placement.Core) int { return cmp.Compare(a.Threads[0], b.Threads[0]) })
	return cores, nil
}

// Pools returns the engine's view of an inventory's pools, with nothing booked.
// A CPU that has gone offline since they were resolved is left out. The inventory may be nil.
func Pools(inventory *v1alpha1.NodeInventory) (pools placement.Pools) {
	if inventory == nil || len(inventory.Status.CPUPools) == 0 {
		return nil
	}
	cores, _ := Cores(inventory.Status.CPUTopology) // what cannot be read offers nothing
	for _, resolved := range inventory.Status.CPUPools {
		if resolved.Type == v1alpha1.PoolDefault {
			continue
		}
		pool := placement.CPUPool{Name: resolved.Name, Aliases: resolved.Aliases, Kind: placement.SharedPool}
		if resolved.Type == v1alpha1.PoolExclusive {
			pool.Kind = placement.ExclusivePool
		}
		cpus, _ := ParseCPUs(resolved.CPUs)
		for _, core := range cores {
			core.Run = slices.DeleteFunc(slices.Clone(core.Threads), func(cpu int) bool { return !cpus.Contains(cpu) })
			if pool.Kind == placement.SharedPool {
				for _, cpu := range core.Run {
					pool.Cores = append(pool.Cores, placement.Core{NUMA: core.NUMA, Run: []int{cpu}, Threads: []int{cpu}})
				}
			} else if len(core.Run) > 0 {
				pool.Cores = append(pool.Cores, core)
			}
		}
		pools = append(pools, pool)
	}
	return pools
}

// PoolerResources returns the pools that CPU-Pooler's device plugin advertises on a node.
// It goes by capacity, which the kubelet keeps while a plugin restarts.
func PoolerResources(node *corev1.Node) []corev1.ResourceName {
	return slices.DeleteFunc(listed(node, PoolerPoolPrefixes()...), func(name corev1.ResourceName) bool { return !limits(node.Status.Capacity).asks(name) })
}

// PoolerLeftovers is [Leftovers] for CPU-Pooler's device plugin.
func PoolerLeftovers(node *corev1.Node) []corev1.ResourceName {
	if len(PoolerResources(node)) > 0 {
		return nil
	}
	return listed(node, PoolerPoolPrefixes()...)
}

// WithPluginPools returns a copy of the node's pools, behind what device plugins
// advertise under [PoolerPrefix]. While CPU-Pooler is among them, the node's CPUs are its alone.
func WithPluginPools(own placement.Pools, node *corev1.Node) (pools placement.Pools) {
	for _, name := range listed(node, PoolerPrefix) {
		if !limits(node.Status.Capacity).asks(name) {
			continue
		}
		pool := placement.CPUPool{Name: strings.TrimPrefix(string(name), PoolerPrefix), Kind: placement.PluginsUnits, Offered: limits(node.Status.Allocatable).get(name).Value()}
		if hasPrefix(name, poolerExclusive) {
			pool.Kind = placement.PluginsCores
		}
		if pools = append(pools, pool); hasPrefix(name, PoolerPoolPrefixes()...) {
			own = nil
		}
	}
	return append(pools, own.Clone()...)
}

func listed(node *corev1.Node, prefixes ...string) (names []corev1.ResourceName) {
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name := range list {
			if hasPrefix(name, prefixes...) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
