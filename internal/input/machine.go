package input

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// Machine is a node to simulate. If it has cards, they are Stowage's.
type Machine struct {
	Node      *corev1.Node
	Inventory *v1alpha1.NodeInventory
	// Profile is the file's CPUProfile that selects the node, if any.
	Profile *v1alpha1.CPUProfile
	From    Position
}

func newMachine(at Position, node *corev1.Node, hardware v1alpha1.NodeInventoryStatus) Machine {
	if _, ok := node.Labels[corev1.LabelHostname]; !ok {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, node.Name)
	}
	gpus := hardware.GPUs
	// A group's labels may leave its cards unmanaged.
	if _, ok := node.Labels[v1alpha1.LabelManageGPUs]; !ok && len(gpus) > 0 {
		node.Labels[v1alpha1.LabelManageGPUs] = "true"
	}
	if len(gpus) > 0 && !slices.ContainsFunc(gpus, func(g v1alpha1.GPU) bool { return g.Model != gpus[0].Model }) {
		node.Labels[v1alpha1.LabelGPUModel] = gpus[0].Model
	}
	inventory := &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Status: hardware}
	return Machine{Node: node, Inventory: inventory, From: at}
}

// Named returns a like machine with another name, and cards of its own.
func (m Machine) Named(name string) Machine {
	m.Node, m.Inventory = m.Node.DeepCopy(), m.Inventory.DeepCopy()
	if m.Node.Labels[corev1.LabelHostname] == m.Node.Name {
		m.Node.Labels[corev1.LabelHostname] = name
	}
	m.Node.Name, m.Inventory.Name = name, name
	for i := range m.Inventory.Status.GPUs {
		m.Inventory.Status.GPUs[i].UUID = cardUUID(name, i)
	}
	return m
}

func (m Machine) checkNames() error {
	if problems := validation.IsDNS1123Subdomain(m.Node.Name); len(problems) > 0 {
		return m.From.errorf("%q cannot name a node: %s", m.Node.Name, problems[0])
	}
	for key, value := range m.Node.Labels {
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)); len(problems) > 0 {
			return m.From.errorf("%s=%s cannot be a label: %s", key, value, problems[0])
		}
	}
	return nil
}

func newNode(name string, size placement.Resources, pods int64) *corev1.Node {
	capacity := resourceList(size)
	capacity[corev1.ResourcePods] = *resource.NewQuantity(pods, resource.DecimalSI)
	capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(1<<40, resource.BinarySI)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
}

func resourceList(r placement.Resources) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(r.MemoryBytes, resource.BinarySI),
	}
}

// cardSet is a number of like cards.
type cardSet struct {
	count     int
	model     string
	memoryMiB int64
}

// gpus splits the cards evenly over the NUMA nodes.
func (c cardSet) gpus(node string, numaNodes int) []v1alpha1.GPU {
	var gpus []v1alpha1.GPU
	for i := range c.count {
		gpus = append(gpus, v1alpha1.GPU{
			UUID: cardUUID(node, i), Index: int32(i), Model: c.model, MemoryMiB: c.memoryMiB,
			NUMANode: new(int32(i * numaNodes / c.count)), Healthy: true,
		})
	}
	return gpus
}

// cardUUID follows from the node's name, so that it is the same every time.
func cardUUID(node string, index int) string {
	id := sha256.Sum256([]byte(node + "#" + strconv.Itoa(index)))
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

// PlainMachine returns a template for nodes that have no cards, and belong to no group.
func PlainMachine(cpus int, memoryMiB int64) Machine {
	size := placement.Resources{MilliCPU: int64(cpus) * placement.OneCPU, MemoryBytes: memoryMiB << 20}
	return newMachine(Position{}, newNode("plain", size, podsPerNode), v1alpha1.NodeInventoryStatus{CPUTopology: AssumedTopology(size.MilliCPU, nil)})
}
