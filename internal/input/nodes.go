package input

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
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

// Fleet is the machines that there are, and the groups that could have more.
type Fleet struct {
	// Machines includes those of the groups.
	Machines []Machine
	// Groups is in the file's order. Only a list of node groups has any.
	Groups []Group
}

// ReadNodes reads an openb CSV, a list of node groups, or Nodes and their
// NodeInventories as kubectl prints them. CPUProfiles may come with either of the last two.
func ReadNodes(path string, stdin io.Reader) ([]Machine, Notes, error) {
	r, err := readMachines(path, stdin)
	if err != nil {
		return nil, nil, err
	}
	if err := r.profiles.applyTo(r.machines, r.notes); err != nil {
		return nil, nil, err
	}
	return r.machines, r.notes, nil
}

// ReadFleet reads what [ReadNodes] does, and also how its groups can grow.
func ReadFleet(path string, stdin io.Reader) (*Fleet, Notes, error) {
	r, err := readMachines(path, stdin)
	if err != nil {
		return nil, nil, err
	}
	if err := checkGroups(r.groups); err != nil {
		return nil, nil, err
	}
	// The templates go through the profiles too, so that one for an empty group is in use.
	all, count := r.machines, len(r.machines)
	for _, group := range r.groups {
		all = append(all, group.Template)
	}
	if err := r.profiles.applyTo(all, r.notes); err != nil {
		return nil, nil, err
	}
	for i := range r.groups {
		r.groups[i].Template = all[count+i]
	}
	return &Fleet{Machines: slices.Clip(all[:count]), Groups: r.groups}, r.notes, nil
}

func readMachines(path string, stdin io.Reader) (*nodeReader, error) {
	files, err := readFiles(path, stdin)
	if err != nil {
		return nil, err
	}
	r := &nodeReader{notes: Notes{}, seen: map[string]Position{}, inventories: map[string]*v1alpha1.NodeInventory{}}
	for _, f := range files {
		if openbNodes.isTable(f) {
			err = openbNodes.eachRow(f, r.addRow)
		} else {
			err = eachDocument(f, r.addDocument)
		}
		if err != nil {
			return nil, err
		}
	}
	// An inventory may follow its node.
	for _, exported := range r.exported {
		if err := r.addExported(exported); err != nil {
			return nil, err
		}
	}
	if len(r.machines) == 0 && len(r.groups) == 0 {
		return nil, files[0].at(1).errorf("found no nodes")
	}
	return r, nil
}

type nodeReader struct {
	machines    []Machine
	notes       Notes
	seen        map[string]Position
	groups      []Group
	exported    []exportedNode
	inventories map[string]*v1alpha1.NodeInventory
	profiles    profiles
}

func (r *nodeReader) addDocument(d document) error {
	switch d.kind {
	case "":
		if d.apiVersion != "" {
			return d.at().errorf("the object has an apiVersion but no kind")
		}
		return r.addGroups(d)
	case "Node":
		node, err := decode[corev1.Node](d)
		r.exported = append(r.exported, exportedNode{node, d})
		return err
	case "NodeInventory":
		return r.addInventory(d)
	case "CPUProfile":
		return r.profiles.add(d)
	}
	return d.at("kind").errorf("a %s does not describe nodes; give Nodes, NodeInventories, CPUProfiles or nodeGroups", d.kind)
}

func (r *nodeReader) add(at Position, node *corev1.Node, hardware v1alpha1.NodeInventoryStatus) error {
	if first, repeated := r.seen[node.Name]; repeated {
		return at.errorf("node %s is also at %s; each node needs its own name", node.Name, first)
	}
	if len(r.machines) == maxNodes {
		return at.errorf("more than %d nodes", maxNodes)
	}
	r.seen[node.Name] = at
	r.machines = append(r.machines, newMachine(at, node, hardware))
	return nil
}

func newMachine(at Position, node *corev1.Node, hardware v1alpha1.NodeInventoryStatus) Machine {
	if _, ok := node.Labels[corev1.LabelHostname]; !ok {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, node.Name)
	}
	gpus := hardware.GPUs
	if len(hardware.CPUTopology) == 0 {
		hardware.CPUTopology = AssumedTopology(node.Status.Capacity.Cpu().MilliValue(), gpus)
	}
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

// CheckNames returns an error if an API server would refuse the node's name or labels.
func (m Machine) CheckNames() error {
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

// CheckNames returns an error if an API server would refuse a node that the fleet has or could get.
func (f *Fleet) CheckNames() error {
	for _, machine := range f.Machines {
		if err := machine.CheckNames(); err != nil {
			return err
		}
	}
	for _, group := range f.Groups {
		if err := group.Machine(group.Max).CheckNames(); err != nil {
			return err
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

// checkAmounts refuses what is negative, or so large that sums could overflow.
func checkAmounts(d document, list corev1.ResourceList, path ...string) error {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount, most := list[name], int64(maxMemoryMiB<<20)
		if name == corev1.ResourceCPU {
			most = maxMilliCPU / 1000
		}
		switch at := func() Position { return d.at(append(slices.Clip(path), string(name))...) }; {
		case amount.Sign() < 0:
			return at().errorf("%s is %s; it cannot be negative", name, &amount)
		case amount.CmpInt64(most) > 0:
			return at().errorf("%s is %s, more than any node has; check its unit", name, &amount)
		}
	}
	return nil
}
