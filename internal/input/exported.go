package input

import (
	"cmp"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// exportedNode is a Node as kubectl printed it.
type exportedNode struct {
	*corev1.Node
	document
}

type exportedInventory struct {
	*v1alpha1.NodeInventory
	from Position
}

func (r *nodeReader) addInventory(d document) error {
	inventory, err := decode[v1alpha1.NodeInventory](d)
	if err != nil {
		return err
	}
	if first, repeated := r.inventories[inventory.Name]; repeated {
		return d.at("metadata", "name").errorf("NodeInventory %s is also at %s; keep one", inventory.Name, first.from)
	}
	isNUMANode := func(id int32) bool { return id >= 0 && id < maxNUMANodes }
	uuids, indexes := map[string]bool{}, map[int32]bool{}
	for i, gpu := range inventory.Status.GPUs {
		switch at := d.at("status", "gpus", strconv.Itoa(i)); {
		case i == v1alpha1.MaxGPUs:
			return at.errorf("a node can have %d cards at most", v1alpha1.MaxGPUs)
		case gpu.UUID == "" || gpu.Model == "":
			return at.errorf("the card needs a uuid and a model")
		case uuids[gpu.UUID] || indexes[gpu.Index] || gpu.Index < 0:
			return at.errorf("each card needs a uuid of its own, and an index of its own from 0 up")
		case gpu.MemoryMiB < 1 || gpu.MemoryMiB > v1alpha1.MaxGPUMemoryMiB:
			return at.errorf("memoryMiB is %d; it must be from 1 to %d", gpu.MemoryMiB, v1alpha1.MaxGPUMemoryMiB)
		case gpu.NUMANode != nil && !isNUMANode(*gpu.NUMANode):
			return at.errorf("numaNode is %d; it must be from 0 to %d, or left out", *gpu.NUMANode, maxNUMANodes-1)
		}
		uuids[gpu.UUID], indexes[gpu.Index] = true, true
	}
	for i, numa := range inventory.Status.CPUTopology {
		if !isNUMANode(numa.NUMANode) {
			return d.at("status", "cpuTopology", strconv.Itoa(i)).errorf("numaNode is %d; it must be from 0 to %d", numa.NUMANode, maxNUMANodes-1)
		}
	}
	if len(inventory.Status.CPUPools) > v1alpha1.MaxCPUPools {
		return d.at("status", "cpuPools").errorf("a node can have %d pools at most", v1alpha1.MaxCPUPools)
	}
	if _, err := request.Cores(inventory.Status.CPUTopology); err != nil {
		return d.at("status", "cpuTopology").errorf("cpuTopology: %v", err)
	}
	for i, pool := range inventory.Status.CPUPools {
		if _, err := request.ParseCPUs(pool.CPUs); err != nil {
			return d.at("status", "cpuPools", strconv.Itoa(i)).errorf("pool %s: %v", pool.Name, err)
		}
	}
	r.inventories[inventory.Name] = exportedInventory{inventory, d.at()}
	return nil
}

// addExported keeps what scheduling depends on, and drops what tied the node to its cluster.
func (r *nodeReader) addExported(from exportedNode) error {
	if from.Name == "" {
		return from.at("metadata").errorf("the node has no name")
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: from.Name, Labels: from.Labels},
		Spec:       corev1.NodeSpec{Taints: from.Spec.Taints, Unschedulable: from.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			Capacity: from.Status.Capacity, Allocatable: from.Status.Allocatable, DeclaredFeatures: from.Status.DeclaredFeatures,
		},
	}
	status := &node.Status
	if err := checkAmounts(from.document, status.Capacity, "status", "capacity"); err != nil {
		return err
	}
	if err := checkAmounts(from.document, status.Allocatable, "status", "allocatable"); err != nil {
		return err
	}
	if status.Allocatable == nil {
		status.Allocatable = maps.Clone(status.Capacity)
	}
	if status.Allocatable.Cpu().IsZero() || status.Allocatable.Memory().IsZero() {
		return from.at("status", "allocatable").errorf("node %s has no cpu or memory in status.allocatable", node.Name)
	}
	if _, ok := status.Allocatable[corev1.ResourcePods]; !ok {
		status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(podsPerNode, resource.DecimalSI)
	}
	if status.Capacity == nil {
		status.Capacity = maps.Clone(status.Allocatable)
	}

	gpus, err := r.cardsOf(from)
	if err != nil {
		return err
	}
	// A node's cards belong to Stowage or to a device plugin, never both.
	if managed, said := node.Labels[v1alpha1.LabelManageGPUs]; len(gpus) > 0 && (!said || managed == "true") {
		for _, name := range request.PluginResources() {
			delete(status.Capacity, name)
			delete(status.Allocatable, name)
		}
	}
	hardware := v1alpha1.NodeInventoryStatus{GPUs: gpus}
	if inventory, ok := r.inventories[node.Name]; ok {
		hardware.CPUTopology, hardware.CPUPools = inventory.Status.CPUTopology, inventory.Status.CPUPools
	}
	return r.add(from.at("metadata", "name"), node, hardware)
}

func (r *nodeReader) cardsOf(node exportedNode) ([]v1alpha1.GPU, error) {
	if inventory, ok := r.inventories[node.Name]; ok {
		return inventory.Status.GPUs, nil
	}
	if count := node.Labels[request.LabelNvidiaCount]; count == "" || count == "0" {
		if cards := node.Status.Allocatable[request.NvidiaGPU]; !cards.IsZero() {
			r.notes.add(node.at(), "left a node's nvidia.com/gpu to its device plugin: it has neither a NodeInventory nor the label "+request.LabelNvidiaCount)
		}
		return nil, nil
	}
	at := func(label string) Position { return node.at("metadata", "labels", label) }
	count, err := strconv.Atoi(node.Labels[request.LabelNvidiaCount])
	if err != nil || count < 0 || count > v1alpha1.MaxGPUs {
		return nil, at(request.LabelNvidiaCount).errorf("%s is %q; it must be a number from 0 to %d", request.LabelNvidiaCount, node.Labels[request.LabelNvidiaCount], v1alpha1.MaxGPUs)
	}
	memory, err := strconv.ParseInt(node.Labels[request.LabelNvidiaMemory], 10, 64)
	if err != nil || memory < 1 || memory > v1alpha1.MaxGPUMemoryMiB {
		return nil, at(request.LabelNvidiaMemory).errorf("%s is %q; it must be each card's memory in MiB", request.LabelNvidiaMemory, node.Labels[request.LabelNvidiaMemory])
	}
	model := request.Model(cmp.Or(node.Labels[request.LabelNvidiaProduct], node.Labels[request.LabelMagnumGPU], node.Labels[request.LabelGKEAccelerator]))
	if model == "" {
		return nil, at(request.LabelNvidiaProduct).errorf("node %s has cards but no %s label", node.Name, request.LabelNvidiaProduct)
	}
	return cardSet{count, model, memory}.gpus(node.Name, 1), nil
}
