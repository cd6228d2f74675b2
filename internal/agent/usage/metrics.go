package usage

import (
	"github.com/prometheus/client_golang/prometheus"

	"stowage.dev/stowage/api/v1alpha1"
)

var (
	memoryUsed     = describe("stowage_container_gpu_memory_used_bytes", "Memory of a card that a container's processes hold.")
	memoryGranted  = describe("stowage_container_gpu_memory_granted_bytes", "Memory of a card that a container was granted.")
	computeUsed    = describe("stowage_container_gpu_compute_used_ratio", "The part of a card's compute that a container's processes used lately.")
	computeGranted = describe("stowage_container_gpu_compute_granted_ratio", "The part of a card's compute that a container was granted.")
	overrun        = describe("stowage_container_gpu_overrun", "1 if a container has been over its grant for longer than --overrun-after.", "resource")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace", "pod", "container", "uuid"}, labels...), nil)
}

// Describe implements [prometheus.Collector].
func (m *Monitor) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{memoryUsed, memoryGranted, computeUsed, computeGranted, overrun} {
		descriptions <- description
	}
}

// Collect implements [prometheus.Collector].
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	m.mutex.Lock()
	samples, episodes := m.samples, m.episodes // which Observe replaces and never changes
	m.mutex.Unlock()
	for _, s := range samples {
		gauge := func(description *prometheus.Desc, value float64, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, append([]string{s.Namespace, s.Pod, s.Container, s.UUID}, labels...)...)
		}
		gauge(memoryUsed, float64(s.Used.MemoryBytes))
		if s.MeasuresCompute {
			gauge(computeUsed, s.Used.Percent/100)
		}
		if !s.HasGrant {
			continue
		}
		gauge(memoryGranted, float64(s.Granted.MemoryBytes))
		gauge(computeGranted, s.Granted.Percent/100)
		for _, resource := range []v1alpha1.OverrunResource{v1alpha1.OverrunMemory, v1alpha1.OverrunCompute} {
			value := 0.0
			if episodes[subject{s.ContainerID, s.UUID, resource}].reported {
				value = 1
			}
			gauge(overrun, value, string(resource))
		}
	}
}
