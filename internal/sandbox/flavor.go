package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// hardware is what a flavor keeps for its servers to boot as. It is part of the folder's format.
type hardware struct {
	Node      *corev1.Node            `json:"node"`
	Inventory *v1alpha1.NodeInventory `json:"inventory"`
}

// flavorOf describes a group's machines as an operator would. Like a real flavor, it does not give the cards' memory.
func flavorOf(group input.Group) (openstack.Flavor, error) {
	size, inventory := group.Template.Node.Status.Capacity, group.Template.Inventory.Status
	specs := map[string]string{"hw:cpu_policy": "dedicated"}
	if numaNodes := inventory.CPUTopology; len(numaNodes) > 0 {
		threads, err := cpuset.Parse(numaNodes[0].Cores[0])
		if err != nil {
			return openstack.Flavor{}, err
		}
		sockets := strconv.Itoa(len(numaNodes))
		specs["hw:numa_nodes"], specs["hw:cpu_sockets"], specs["hw:cpu_threads"] = sockets, sockets, strconv.Itoa(threads.Size())
	}
	if gpus := inventory.GPUs; len(gpus) > 0 {
		specs["pci_passthrough:alias"] = fmt.Sprintf("%s:%d", strings.ToLower(gpus[0].Model), len(gpus))
	}
	encoded, err := json.Marshal(hardware{group.Template.Node, group.Template.Inventory})
	return openstack.Flavor{
		Name: "sim." + group.Name, VCPUs: int(size.Cpu().Value()), MemoryMiB: size.Memory().Value() >> 20, DiskGiB: size.StorageEphemeral().Value() >> 30,
		ExtraSpecs: specs, Hardware: encoded,
	}, err
}

// hardwareLabels follow from the flavor. The rest of a template's are its group's.
var hardwareLabels = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, v1alpha1.LabelGPUModel, v1alpha1.LabelManageGPUs}

// machineOf is what a server boots as.
func machineOf(server openstack.Server, flavor openstack.Flavor) (input.Machine, error) {
	template, err := templateOf(flavor)
	if err != nil {
		return input.Machine{}, fmt.Errorf("flavor %s: %w", flavor.Name, err)
	}
	// A group that was made through Magnum may have borrowed another's flavor.
	if node := template.Node; node.Labels[v1alpha1.LabelNodeGroup] != server.Group {
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return !slices.Contains(hardwareLabels, key) })
		node.Spec.Taints = nil
	}
	return asServer(template, server, flavor), nil
}

func templateOf(flavor openstack.Flavor) (input.Machine, error) {
	if len(flavor.Hardware) == 0 {
		return input.PlainMachine(flavor.VCPUs, flavor.MemoryMiB), nil
	}
	h := hardware{&corev1.Node{}, &v1alpha1.NodeInventory{}}
	err := json.Unmarshal(flavor.Hardware, &h)
	return input.Machine{Node: h.Node, Inventory: h.Inventory}, err
}

// asServer returns a machine like the template, with all that a cloud gives a node.
func asServer(template input.Machine, server openstack.Server, flavor openstack.Flavor) input.Machine {
	machine := template.Named(nodeName(server))
	markAs(machine.Node, server)
	if labels := machine.Node.Labels; labels[corev1.LabelInstanceTypeStable] == "" && len(validation.IsValidLabelValue(flavor.Name)) == 0 {
		labels[corev1.LabelInstanceTypeStable] = flavor.Name
	}
	return machine
}
