// Package topology reads a machine's CPUs, cores and NUMA nodes from sysfs.
package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// Topology is the CPUs that are online.
type Topology struct {
	Online cpuset.CPUSet
	// Nodes leaves out the NUMA nodes that have no CPU. Cores are in the order of their first threads.
	Nodes []v1alpha1.NUMACores
	// Memoryless and CPUless are the NUMA nodes that have only CPUs, and only memory.
	Memoryless, CPUless cpuset.CPUSet
}

// Read returns the topology under a sysfs root. Each online CPU is in exactly one core.
func Read(sysfs string) (Topology, error) {
	system := filepath.Join(sysfs, "devices", "system")
	online, err := readList(system, "cpu", "online")
	if err != nil {
		return Topology{}, err
	}
	if online.IsEmpty() {
		return Topology{}, fmt.Errorf("%s lists no CPU", filepath.Join(system, "cpu", "online"))
	}
	byNode, err := numaNodes(filepath.Join(system, "node"), online)
	if err != nil {
		return Topology{}, err
	}
	found := Topology{Online: online}
	withCPUs, cpusErr := readList(system, "node", "has_cpu")
	withMemory, memoryErr := readList(system, "node", "has_memory")
	if err := cmp.Or(cpusErr, memoryErr); err == nil {
		found.Memoryless, found.CPUless = withCPUs.Difference(withMemory), withMemory.Difference(withCPUs)
	} else if !errors.Is(err, fs.ErrNotExist) { // a kernel without NUMA has neither file
		return Topology{}, err
	}
	for _, id := range slices.Sorted(maps.Keys(byNode)) {
		cores, err := coresOf(filepath.Join(system, "cpu"), byNode[id])
		if err != nil {
			return Topology{}, err
		}
		if len(cores) > 0 {
			found.Nodes = append(found.Nodes, v1alpha1.NUMACores{NUMANode: id, Cores: cores})
		}
	}
	return found, nil
}

// numaNodes divides the CPUs. Those that no node claims, as on a kernel without NUMA, are node 0's.
func numaNodes(dir string, cpus cpuset.CPUSet) (map[int32]cpuset.CPUSet, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byNode := map[int32]cpuset.CPUSet{}
	for _, entry := range entries {
		id, err := strconv.ParseUint(strings.TrimPrefix(entry.Name(), "node"), 10, 31)
		if err != nil {
			continue // such as "online"
		}
		listed, err := readList(dir, entry.Name(), "cpulist")
		if err != nil {
			return nil, err
		}
		byNode[int32(id)], cpus = listed.Intersection(cpus), cpus.Difference(listed)
	}
	byNode[0] = byNode[0].Union(cpus)
	return byNode, nil
}

func coresOf(dir string, cpus cpuset.CPUSet) (cores []string, _ error) {
	for _, cpu := range cpus.List() {
		if !cpus.Contains(cpu) {
			continue
		}
		siblings, err := readList(dir, "cpu"+strconv.Itoa(cpu), "topology", "thread_siblings_list")
		if err != nil {
			return nil, err
		}
		core := siblings.Intersection(cpus).Union(cpuset.New(cpu))
		cores, cpus = append(cores, core.String()), cpus.Difference(core)
	}
	return cores, nil
}

func readList(elements ...string) (cpuset.CPUSet, error) {
	path := filepath.Join(elements...)
	data, err := os.ReadFile(path)
	if err != nil {
		return cpuset.New(), err
	}
	list := strings.TrimSpace(string(data))
	if list == "" {
		return cpuset.New(), nil
	}
	cpus, err := request.ParseCPUs(list)
	if err != nil {
		return cpuset.New(), fmt.Errorf("%s: %w", path, err)
	}
	return cpus, nil
}
