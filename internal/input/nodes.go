package input

import (
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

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
	r := &nodeReader{notes: Notes{}, seen: map[string]Position{}, inventories: map[string]exportedInventory{}, topologies: map[cpuShape][]v1alpha1.NUMACores{}}
	files, err := readFiles([]string{path}, stdin, r.notes)
	if err != nil {
		return nil, err
	}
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
	for _, name := range slices.Sorted(maps.Keys(r.inventories)) {
		if _, used := r.seen[name]; !used {
			r.notes.add(r.inventories[name].from, "skipped a NodeInventory without its Node")
		}
	}
	if len(r.machines) == 0 && len(r.groups) == 0 {
		return nil, files[0].at(1).errorf("found no nodes%s", r.notes.indented())
	}
	return r, nil
}

type nodeReader struct {
	machines    []Machine
	notes       Notes
	seen        map[string]Position
	groups      []Group
	exported    []exportedNode
	inventories map[string]exportedInventory
	profiles    profiles
	cards       int
	// topologies are shared between like machines.
	topologies map[cpuShape][]v1alpha1.NUMACores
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
	if err := r.checkRoom(at, 1, len(hardware.GPUs)); err != nil {
		return err
	}
	if len(hardware.CPUTopology) == 0 {
		hardware.CPUTopology = r.topology(assumedShape(node.Status.Capacity.Cpu().MilliValue(), hardware.GPUs))
	}
	r.seen[node.Name], r.cards = at, r.cards+len(hardware.GPUs)
	r.machines = append(r.machines, newMachine(at, node, hardware))
	return nil
}

func (r *nodeReader) checkRoom(at Position, nodes, cardsEach int) error {
	if len(r.machines)+nodes > maxNodes || r.cards+nodes*cardsEach > maxCards {
		return at.errorf("there can be %d nodes and %d cards in all; give fewer", maxNodes, maxCards)
	}
	return nil
}

func (r *nodeReader) topology(shape cpuShape) []v1alpha1.NUMACores {
	if _, made := r.topologies[shape]; !made {
		r.topologies[shape] = shape.topology()
	}
	return r.topologies[shape]
}
