package input

import (
	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cpupool"
	"stowage.dev/stowage/internal/placement"
)

// cpuShape is a machine's CPUs. Its sockets are its NUMA nodes.
type cpuShape struct{ sockets, coresPerSocket, threadsPerCore int }

func (s cpuShape) cpus() int { return s.sockets * s.coresPerSocket * s.threadsPerCore }

func (s cpuShape) topology() []v1alpha1.NUMACores {
	return cpupool.RegularTopology(s.sockets, s.coresPerSocket, s.threadsPerCore)
}

// AssumedTopology is for a node of which only its size and cards are known: a
// core for each CPU, split evenly over the cards' NUMA nodes.
func AssumedTopology(milliCPU int64, gpus []v1alpha1.GPU) []v1alpha1.NUMACores {
	return assumedShape(milliCPU, gpus).topology()
}

func assumedShape(milliCPU int64, gpus []v1alpha1.GPU) cpuShape {
	sockets := 1
	for _, gpu := range gpus {
		if gpu.NUMANode != nil {
			sockets = max(sockets, int(*gpu.NUMANode)+1)
		}
	}
	return cpuShape{sockets, int(milliCPU/placement.OneCPU) / sockets, 1}
}
