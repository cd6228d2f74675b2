package dashboard

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

// tile is one node of the map.
type tile struct {
	*occupancy.Node
	Group, Models string
	Price         *float64
	// Warnings say why it may take no pods.
	Warnings    []string
	CPU, Memory meter
	Sockets     []socket
	PoolRows    []poolRow
	// Stranded says in words what the cards show by a pattern.
	Stranded []string
}

type meter struct {
	*bar
	Text string
}

// socket is a NUMA node. It has no name if it is the only one, or is not known.
type socket struct {
	Name  string
	Cards []cardRow
	Cores []coreRun
}

type cardRow struct {
	*occupancy.Card
	Compute, Memory *bar
}

// coreRun is a socket's cores of one pool.
type coreRun struct {
	Pool  *occupancy.Pool
	Cores []segment
}

type poolRow struct {
	*occupancy.Pool
	Bar *bar
}

// strandings say why no pod can take a card's free part.
var strandings = map[placement.Obstacle]string{
	placement.SmallRemainder: "too small for any pod",
	placement.FewFreeCards:   "too few free cards on the node",
	placement.FullPool:       "a CPU pool is full",
	placement.FullNUMANode:   "its NUMA node is full",
	placement.OutOfCPU:       "the node is out of CPU",
	placement.OutOfMemory:    "the node is out of memory",
}

// painter draws the pods that it does not pick in grey.
type painter struct {
	links
	picks func(*corev1.Pod) bool
}

func (p painter) tile(node *occupancy.Node, price *float64) tile {
	t := tile{Node: node, Group: groupOf(node), Models: modelsOf(node.Cards), Price: price, Warnings: warningsOf(node.Object), Stranded: strandedOf(node.Cards)}
	t.CPU = meter{newBar(node.MilliCPU).add(node.RequestedMilliCPU, segment{Kind: "used"}), fmt.Sprintf("%.3g/%.4g", float64(node.RequestedMilliCPU)/placement.OneCPU, float64(node.MilliCPU)/placement.OneCPU)}
	t.Memory = meter{newBar(node.MemoryMiB).add(node.RequestedMemoryMiB, segment{Kind: "used"}), words.Gibibytes(node.RequestedMemoryMiB, node.MemoryMiB)}

	var topology []v1alpha1.NUMACores
	if node.Inventory != nil {
		topology = node.Inventory.Status.CPUTopology
	}
	sockets := make([]socket, len(topology)+1) // the last is for cards that are on none of them
	for i, numa := range topology {
		if sockets[i].Cores = p.coreRuns(node.Pools, numa.Cores); len(topology) > 1 {
			sockets[i].Name = fmt.Sprint("NUMA ", numa.NUMANode)
		}
	}
	for i := range node.Cards {
		card := &node.Cards[i]
		at := slices.IndexFunc(topology, func(numa v1alpha1.NUMACores) bool { return int(numa.NUMANode) == card.NUMA })
		if at < 0 {
			at = len(topology)
		}
		sockets[at].Cards = append(sockets[at].Cards, p.cardRow(card))
	}
	t.Sockets = slices.DeleteFunc(sockets, func(s socket) bool { return len(s.Cards)+len(s.Cores) == 0 })
	for i := range node.Pools {
		if pool := &node.Pools[i]; pool.Type != v1alpha1.PoolDefault && len(pool.Pods) > 0 {
			t.PoolRows = append(t.PoolRows, p.poolRow(pool))
		}
	}
	return t
}

func modelsOf(cards []occupancy.Card) string {
	var parts []string
	for len(cards) > 0 {
		model := cards[0].Model
		rest := slices.DeleteFunc(slices.Clone(cards), func(c occupancy.Card) bool { return c.Model == model })
		parts, cards = append(parts, fmt.Sprintf("%d × %s", len(cards)-len(rest), model)), rest
	}
	return strings.Join(parts, ", ")
}

func strandedOf(of []occupancy.Card) (lines []string) {
	byCause := map[placement.Obstacle]int64{}
	for _, card := range of {
		if card.StrandedPercent > 0 {
			byCause[card.StrandedBy] += card.StrandedPercent
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		lines = append(lines, cards(byCause[cause])+" stranded: "+strandings[cause])
	}
	return lines
}

func warningsOf(node *corev1.Node) (warnings []string) {
	if _, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready == nil || ready.Status != corev1.ConditionTrue {
		warnings = append(warnings, "Not ready")
	}
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintRemoving }) {
		warnings = append(warnings, "Being removed")
	} else if node.Spec.Unschedulable {
		warnings = append(warnings, "Cordoned")
	}
	return warnings
}

func (p painter) cardRow(card *occupancy.Card) cardRow {
	row := cardRow{card, newBar(placement.WholeCard), newBar(card.MemoryMiB)}
	for _, holder := range card.Pods {
		s := p.segmentOf(holder.Pod, fmt.Sprintf("%d%% and %s", holder.Percent, placement.FormatMiB(holder.MemoryMiB)))
		s.ID = card.UUID + "/" + string(holder.Pod.UID)
		row.Compute.add(holder.Percent, s)
		s.ID, s.Label, s.Echo = s.ID+"/memory", "", holder.Percent > 0
		row.Memory.add(holder.MemoryMiB, s)
	}
	row.Compute.add(card.StrandedPercent, segment{Kind: "stranded", Title: fmt.Sprintf("%d%% stranded: %s", card.StrandedPercent, strandings[card.StrandedBy])})
	if !card.Healthy {
		row.Compute.add(placement.WholeCard-card.UsedPercent, segment{Kind: "unhealthy", Title: "Unhealthy"})
	}
	return row
}

func (p painter) poolRow(pool *occupancy.Pool) poolRow {
	row := poolRow{pool, newBar(pool.Size)}
	for _, holder := range pool.Pods {
		s := p.segmentOf(holder.Pod, pool.Kind().Format(holder.Amount))
		s.ID = pool.Name + "/" + string(holder.Pod.UID)
		row.Bar.add(holder.Amount, s)
	}
	return row
}

// coreRuns takes each core as the list of its threads.
func (p painter) coreRuns(pools []occupancy.Pool, cores []string) (runs []coreRun) {
	for i := range pools {
		run := coreRun{Pool: &pools[i]}
		ofPool := parseCPUs(run.Pool.CPUs)
		held := make([]cpuset.CPUSet, len(run.Pool.Pods))
		for j, holder := range run.Pool.Pods {
			held[j] = parseCPUs(holder.Held)
		}
		for _, core := range cores {
			threads := parseCPUs(core)
			if threads.Intersection(ofPool).IsEmpty() {
				continue
			}
			s := segment{Title: "CPUs " + core}
			for j, holder := range run.Pool.Pods {
				if !threads.Intersection(held[j]).IsEmpty() {
					s = p.segmentOf(holder.Pod, s.Title)
					s.Label, s.Echo = "", true
				}
			}
			run.Cores = append(run.Cores, s)
		}
		if len(run.Cores) > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}

// parseCPUs leaves out what cannot be read, as the scheduler does.
func parseCPUs(list string) cpuset.CPUSet {
	cpus, _ := request.ParseCPUs(list)
	return cpus
}

// hues is the number of the style sheet's classes for workloads.
const hues = 12

func (p painter) segmentOf(pod *corev1.Pod, amount string) segment {
	name, workload := occupancy.NameOf(pod), workloadOf(pod)
	s := segment{Kind: "pod other", Label: workload, Title: name.String() + ": " + amount, Link: p.toPod(name)}
	if p.picks(pod) {
		s.Kind = fmt.Sprint("pod hue", crc32.ChecksumIEEE([]byte(pod.Namespace+"/"+workload))%hues)
	}
	if pod.DeletionTimestamp != nil {
		s.Kind, s.Title = s.Kind+" leaving", s.Title+", terminating"
	}
	return s
}

// workloadOf names what a person has created: a Deployment, and not its ReplicaSet.
func workloadOf(pod *corev1.Pod) string {
	owner := cmp.Or(metav1.GetControllerOfNoCopy(pod), &metav1.OwnerReference{Name: pod.Name})
	return strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}
