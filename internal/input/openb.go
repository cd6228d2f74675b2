package input

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// The CSV layouts of Alibaba's openb trace.
var (
	openbNodes = layout{required: []string{"sn", "cpu_milli", "memory_mib", "gpu", "model"}, maxRows: maxNodes}
	openbPods  = layout{required: []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, optional: []string{"gpu_spec"}, maxRows: maxPods}
)

const (
	// openbCardMiB is nominal. The trace gives no card memory, and its shares
	// take the same part of memory as of compute, so any value packs alike.
	openbCardMiB = 16 << 10
	// openbPodsPerNode stands for no limit.
	openbPodsPerNode = 10_000
	milliPerPercent  = 10
)

func (r *nodeReader) addRow(row *row) error {
	name := row.name("sn")
	size := placement.Resources{
		MilliCPU:    row.amount("cpu_milli", maxMilliCPU),
		MemoryBytes: row.amount("memory_mib", maxMemoryMiB) << 20,
	}
	cards := cardSet{count: int(row.optionalAmount("gpu", v1alpha1.MaxGPUs)), model: request.Model(row.text("model")), memoryMiB: openbCardMiB}
	if cards.count > 0 && cards.model == "" {
		row.failf("model is empty, but the node has %d cards; name their model", cards.count)
	}
	if row.err != nil {
		return row.err
	}
	return r.add(row.Position, newNode(name, size, openbPodsPerNode), v1alpha1.NodeInventoryStatus{GPUs: cards.gpus(name, 1)})
}

func (r *manifestReader) addRow(row *row) error {
	pod, err := podOfRow(row, r.notes)
	if err == nil {
		r.declared = append(r.declared, lonePod(row.Position, pod))
	}
	return err
}

func podOfRow(row *row, notes Notes) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: row.name("name")}}
	resources := corev1.ResourceRequirements{Requests: resourceList(placement.Resources{
		MilliCPU:    row.amount("cpu_milli", maxMilliCPU),
		MemoryBytes: row.amount("memory_mib", maxMemoryMiB) << 20,
	})}
	cards := row.optionalAmount("num_gpu", v1alpha1.MaxGPUs)
	milli := row.optionalAmount("gpu_milli", placement.WholeCard*milliPerPercent)
	spec := row.text("gpu_spec")
	if (cards == 0) != (milli == 0) {
		row.failf("num_gpu is %d and gpu_milli is %d; both must be 0, or neither (gpu_milli is 1000 for whole cards)", cards, milli)
	}
	if row.err != nil {
		return nil, row.err
	}

	if cards > 0 {
		resources.Limits = corev1.ResourceList{v1alpha1.ResourceGPU: *resource.NewQuantity(cards, resource.DecimalSI)}
		if milli%milliPerPercent != 0 {
			notes.add(row.Position, "rounded gpu_milli up to a whole percent")
		}
		if percent := (milli + milliPerPercent - 1) / milliPerPercent; percent < placement.WholeCard {
			resources.Limits[v1alpha1.ResourceGPUPercent] = *resource.NewQuantity(percent, resource.DecimalSI)
		}
		if spec != "" {
			var models []string
			for _, product := range strings.FieldsFunc(spec, func(r rune) bool { return r == '|' || r == ',' }) {
				models = append(models, request.Model(product))
			}
			pod.Annotations = map[string]string{v1alpha1.AnnotationGPUModels: strings.Join(models, ",")}
		}
	}
	pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "openb", Resources: resources}}
	return pod, nil
}
