package cpupool

import (
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
)

// RegularTopology is that of a machine whose sockets are its NUMA nodes. It
// numbers all first threads, then all second threads, as Linux does. A machine
// with more CPUs than Linux supports has none.
func RegularTopology(sockets, coresPerSocket, threadsPerCore int) (numaNodes []v1alpha1.NUMACores) {
	cores := sockets * coresPerSocket
	// Each factor is checked too, since their product may have overflowed.
	if min(sockets, coresPerSocket, threadsPerCore) < 1 || max(sockets, coresPerSocket, threadsPerCore, cores*threadsPerCore) > v1alpha1.MaxCPUs {
		return nil
	}
	threads := make([]int, threadsPerCore)
	for socket := range sockets {
		numa := v1alpha1.NUMACores{NUMANode: int32(socket), Cores: make([]string, coresPerSocket)}
		for core := range numa.Cores {
			for thread := range threads {
				threads[thread] = thread*cores + socket*coresPerSocket + core
			}
			numa.Cores[core] = cpuset.New(threads...).String()
		}
		numaNodes = append(numaNodes, numa)
	}
	return numaNodes
}
