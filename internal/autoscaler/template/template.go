// Package template works out what a group's next node will be like, and tells
// when a new node has become that.
package template

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/cpupool"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// What is assumed of a node until one has been seen. Hoping for too much costs
// one node, which then corrects it; too little would refuse a pod for good.
const (
	// The kernel keeps about this much of a server's memory, and the kubelet a little more.
	kernelMemoryPercent, evictionMiB = 2, 100
	usableDiskPercent                = 90
	// volumeDiskGiB is for a machine type without a disk, which boots from a volume.
	volumeDiskGiB = 100
)

// Sources is all that is known of a group's nodes.
type Sources struct {
	// Group is the NodeGroup's name.
	Group string
	// Machine and Seen may each be nil.
	Machine     *cloud.MachineType
	Seen        *v1alpha1.ResolvedNode
	CloudLabels map[string]string
	Spec        v1alpha1.NodeTemplate
	Profiles    []v1alpha1.CPUProfile
}

// Resolve returns the next node, or nil if nothing is known of it. The hardware
// is that of the node that was seen, or else the machine type's with the spec's
// cards. The gap says what is missing, and how to supply it.
func Resolve(from Sources) (node *v1alpha1.ResolvedNode, gap string) {
	switch {
	case from.Seen != nil:
		node = from.Seen.DeepCopy()
		// A node whose cards were a device plugin's may have had no inventory.
		if len(node.GPUs) == 0 && from.Machine != nil && from.Spec.Labels[v1alpha1.LabelManageGPUs] == "true" {
			gap = addCards(node, from.Machine, from.Spec.GPUs)
		}
	case from.Machine != nil:
		node = fromMachine(from.Machine)
		node.Labels = labels.Merge(from.CloudLabels, node.Labels)
		gap = addCards(node, from.Machine, from.Spec.GPUs)
	default:
		return nil, "the group has never had a node, and its machine type is unknown"
	}
	spec, flaw := valid(from.Spec)
	node.Labels = labels.Merge(labels.Merge(node.Labels, spec.Labels), labels.Set{v1alpha1.LabelNodeGroup: from.Group})
	node.Taints = withTaints(node.Taints, spec.Taints)
	assignCards(node, from.Seen == nil)
	addPools(node, from)
	return node, cmp.Or(flaw, gap)
}

func fromMachine(machine *cloud.MachineType) *v1alpha1.ResolvedNode {
	sizes := func(memoryMiB, diskGiB int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewQuantity(int64(machine.CPUs), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(max(0, memoryMiB)<<20, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(diskGiB<<30, resource.BinarySI),
			corev1.ResourcePods:             *resource.NewQuantity(whatif.UsualMaxPods, resource.DecimalSI),
		}
	}
	disk := cmp.Or(machine.DiskGiB, volumeDiskGiB)
	sockets, threads := max(1, machine.NUMANodes), max(1, machine.ThreadsPerCore)
	node := &v1alpha1.ResolvedNode{
		Labels:      map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
		Capacity:    sizes(machine.MemoryMiB, disk),
		Allocatable: sizes(machine.MemoryMiB*(100-kernelMemoryPercent)/100-evictionMiB, disk*usableDiskPercent/100),
		CPUTopology: cpupool.RegularTopology(sockets, machine.CPUs/sockets/threads, threads),
	}
	if len(validation.IsValidLabelValue(machine.Name)) == 0 {
		node.Labels[corev1.LabelInstanceTypeStable] = machine.Name
	}
	return node
}

func addCards(node *v1alpha1.ResolvedNode, machine *cloud.MachineType, spec *v1alpha1.TemplateGPUs) (gap string) {
	cards := machine.GPUs
	if spec != nil {
		if model := request.Model(spec.Model); model != "" {
			if !placement.Covers(model, cards.Model) && !placement.Covers(cards.Model, model) {
				cards.MemoryMiB = 0 // it was that of another model
			}
			cards.Model = model
		}
		if cards.Count = int(spec.Count); spec.Memory != nil {
			cards.MemoryMiB = spec.Memory.Value() >> 20
		}
	}
	switch {
	case cards.Count == 0 && spec == nil && len(machine.OtherDevices) > 0:
		return fmt.Sprintf("machine type %s has the devices %s, which are not known to be cards; set spec.template.gpus, with a count of 0 if they are not",
			machine.Name, strings.Join(machine.OtherDevices, ", "))
	case cards.Count == 0:
		return ""
	case cards.Model == "" || cards.MemoryMiB <= 0 || cards.MemoryMiB > v1alpha1.MaxGPUMemoryMiB:
		return fmt.Sprintf("the model or the memory of the cards of machine type %s is unknown; set spec.template.gpus, such as {count: %d, model: T4, memory: 16Gi}",
			machine.Name, cards.Count)
	}
	count := min(cards.Count, v1alpha1.MaxGPUs)
	for i := range count {
		node.GPUs = append(node.GPUs, v1alpha1.GPU{
			UUID: madeUpUUID(i), Index: int32(i), Model: cards.Model, MemoryMiB: cards.MemoryMiB,
			NUMANode: new(int32(i * max(1, machine.NUMANodes) / count)), Healthy: true,
		})
	}
	node.Labels = labels.Merge(node.Labels, labels.Set{v1alpha1.LabelGPUModel: cards.Model})
	return ""
}

func madeUpUUID(index int) string { return "new-" + strconv.Itoa(index) }

// assignCards gives the cards to Stowage if the node is labelled so. Otherwise
// a node that has not been seen is expected to get a device plugin.
func assignCards(node *v1alpha1.ResolvedNode, unseen bool) {
	switch {
	case node.Labels[v1alpha1.LabelManageGPUs] == "true":
		for _, list := range []corev1.ResourceList{node.Capacity, node.Allocatable} {
			maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool {
				return request.IsPluginResource(name)
			})
		}
	case unseen && len(node.GPUs) > 0:
		count := *resource.NewQuantity(int64(len(node.GPUs)), resource.DecimalSI)
		node.Capacity[request.NvidiaGPU], node.Allocatable[request.NvidiaGPU] = count, count
	}
}

// addPools goes by today's profiles, which may not be those that the seen node had.
func addPools(node *v1alpha1.ResolvedNode, from Sources) {
	node.CPUPools = nil
	sample, inventory := whatif.NewNode(node, from.Group, from.Group)
	status, _ := cpupool.Node{Node: sample, Inventory: inventory}.Status(from.Profiles) // a profile that does not fit gives no pools
	if node.CPUPools = status.CPUPools; len(node.CPUPools) > 0 && from.Seen == nil {
		node.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(cpupool.DefaultMilliCPU(node.CPUPools), resource.DecimalSI)
	}
}
