package input

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// podsPerNode is above the kubelet's default of 110, which small shares of
// eight cards would soon reach.
const podsPerNode = 250

// Group is a set of like machines that can grow and shrink.
type Group struct {
	Name            string
	Count, Min, Max int
	// HourlyPrice is a plain decimal number, as a NodeGroup takes it, or empty.
	HourlyPrice string
	BootTime    time.Duration
	// Template is the group's machine number 0, which never exists.
	Template Machine
	// Labels are those that the file gives. The template has them, and those of any node.
	Labels map[string]string
}

// Machine returns one of the group's machines. The first Count, from 1, are in the fleet.
func (g Group) Machine(number int) Machine { return g.Template.Named(NodeName(g.Name, number)) }

// NodeName is the name of one of a group's machines.
func NodeName(group string, number int) string { return group + "-" + strconv.Itoa(number) }

// PlainMachine returns a template for nodes that have no cards, and belong to no group.
func PlainMachine(cpus int, memoryMiB int64) Machine {
	size := placement.Resources{MilliCPU: int64(cpus) * placement.OneCPU, MemoryBytes: memoryMiB << 20}
	return newMachine(Position{}, newNode("plain", size, podsPerNode), v1alpha1.NodeInventoryStatus{})
}

// priceDigits is how many a NodeGroup takes on either side of the point.
const priceDigits = 9

// checkGroups refuses what matters only where groups grow.
func checkGroups(groups []Group) error {
	seen := map[string]Position{}
	for _, group := range groups {
		at := group.Template.From
		if first, repeated := seen[group.Name]; repeated {
			return at.errorf("group %s is also at %s; each group needs its own name", group.Name, first)
		}
		if whole, _, _ := strings.Cut(group.HourlyPrice, "."); len(whole) > priceDigits || strings.Contains(whole, "Inf") {
			return at.errorf("the hourlyPrice of group %s has more than %d digits; give prices in a larger unit", group.Name, priceDigits)
		}
		seen[group.Name] = at
	}
	return nil
}

// plainDecimal keeps a price as it is written, unless it has an exponent or too many decimals.
func plainDecimal(price json.Number) string {
	text := price.String()
	if _, decimals, _ := strings.Cut(text, "."); len(decimals) <= priceDigits && !strings.ContainsAny(text, "eE") {
		return text
	}
	value, _ := price.Float64() // out of range it is infinite, which checkGroups refuses
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', priceDigits, 64), "0"), ".")
}

type nodeGroupFile struct {
	NodeGroups []nodeGroup `json:"nodeGroups"`
}

type nodeGroup struct {
	Name   string             `json:"name"`
	Count  *int               `json:"count"`
	Memory *resource.Quantity `json:"memory"`
	Labels map[string]string  `json:"labels"`
	Taints []corev1.Taint     `json:"taints"`
	CPU    struct {
		Sockets        *int `json:"sockets"`
		CoresPerSocket *int `json:"coresPerSocket"`
		ThreadsPerCore *int `json:"threadsPerCore"`
	} `json:"cpu"`
	GPUs struct {
		Count  int               `json:"count"`
		Model  string            `json:"model"`
		Memory resource.Quantity `json:"memory"`
	} `json:"gpus"`

	Min         *int            `json:"min"`
	Max         *int            `json:"max"`
	HourlyPrice json.Number     `json:"hourlyPrice"`
	BootTime    metav1.Duration `json:"bootTime"`
}

func (r *nodeReader) addGroups(d document) error {
	groups, err := decode[nodeGroupFile](d)
	if err != nil {
		return err
	}
	for i, group := range groups.NodeGroups {
		at := func(field string) Position {
			return d.at(append([]string{"nodeGroups", strconv.Itoa(i)}, strings.Split(field, ".")...)...)
		}
		if group.Memory == nil || group.CPU.CoresPerSocket == nil {
			r.notes.add(at("name"), "a group leaves out memory or cpu.coresPerSocket, which default to 64Gi and 16")
		}
		group.setDefaults()
		if field, problem := group.check(); problem != "" {
			return at(field).errorf("%s %s", field, problem)
		}
		cards := cardSet{group.GPUs.Count, request.Model(group.GPUs.Model), group.GPUs.Memory.Value() >> 20}
		topology := cpuShape{*group.CPU.Sockets, *group.CPU.CoresPerSocket, *group.CPU.ThreadsPerCore}.topology()
		hardware := func(node *corev1.Node) v1alpha1.NodeInventoryStatus {
			return v1alpha1.NodeInventoryStatus{GPUs: cards.gpus(node.Name, *group.CPU.Sockets), CPUTopology: topology}
		}
		for n := range *group.Count {
			node := group.node(n + 1)
			if err := r.add(at("name"), node, hardware(node)); err != nil {
				return err
			}
		}
		template := group.node(0)
		r.groups = append(r.groups, Group{
			Name: group.Name, Count: *group.Count, Min: *group.Min, Max: *group.Max,
			HourlyPrice: plainDecimal(group.HourlyPrice), BootTime: group.BootTime.Duration,
			Template: newMachine(at("name"), template, hardware(template)), Labels: group.Labels,
		})
	}
	return nil
}

func (g *nodeGroup) setDefaults() {
	g.Count = cmp.Or(g.Count, g.Min, new(1))
	g.Min, g.Max = cmp.Or(g.Min, g.Count), cmp.Or(g.Max, g.Count)
	g.Memory = cmp.Or(g.Memory, new(resource.MustParse("64Gi")))
	g.CPU.Sockets = cmp.Or(g.CPU.Sockets, new(1))
	g.CPU.CoresPerSocket = cmp.Or(g.CPU.CoresPerSocket, new(16))
	g.CPU.ThreadsPerCore = cmp.Or(g.CPU.ThreadsPerCore, new(1))
}

// check returns the first field that is wrong, and the rest of a sentence about it.
func (g *nodeGroup) check() (field, problem string) {
	for _, n := range []struct {
		field              string
		value, least, most int
	}{
		{"count", *g.Count, 0, maxNodes},
		{"min", *g.Min, 0, *g.Count},
		{"max", *g.Max, *g.Count, maxNodes},
		{"cpu.sockets", *g.CPU.Sockets, 1, 16},
		{"cpu.coresPerSocket", *g.CPU.CoresPerSocket, 1, 512},
		{"cpu.threadsPerCore", *g.CPU.ThreadsPerCore, 1, 8},
		{"gpus.count", g.GPUs.Count, 0, v1alpha1.MaxGPUs},
	} {
		if n.value < n.least || n.value > n.most {
			return n.field, fmt.Sprintf("is %d; it must be from %d to %d", n.value, n.least, n.most)
		}
	}
	for i, taint := range g.Taints {
		if e := taint.Effect; taint.Key == "" ||
			e != corev1.TaintEffectNoSchedule && e != corev1.TaintEffectPreferNoSchedule && e != corev1.TaintEffectNoExecute {
			return "taints." + strconv.Itoa(i), "needs a key, and an effect of NoSchedule, PreferNoSchedule or NoExecute"
		}
	}
	switch {
	case g.Name == "":
		return "name", "is missing; each group needs one"
	case !plausibleMemory(*g.Memory, maxMemoryMiB):
		return "memory", fmt.Sprintf("is %s; give each node's memory with its unit, such as 256Gi", g.Memory)
	case g.GPUs.Count == 0 && (g.GPUs.Model != "" || !g.GPUs.Memory.IsZero()):
		return "gpus.count", "is 0 or missing; give the number of cards on each node, or remove gpus"
	case g.GPUs.Count > 0 && request.Model(g.GPUs.Model) == "":
		return "gpus.model", "is missing; name the cards' model, such as T4"
	case g.GPUs.Count > 0 && !plausibleMemory(g.GPUs.Memory, v1alpha1.MaxGPUMemoryMiB):
		return "gpus.memory", fmt.Sprintf("is %s; give each card's memory with its unit, such as 16Gi", &g.GPUs.Memory)
	case strings.HasPrefix(g.HourlyPrice.String(), "-"):
		return "hourlyPrice", "cannot be negative"
	case g.BootTime.Duration < 0:
		return "bootTime", "cannot be negative"
	}
	return "", ""
}

func plausibleMemory(amount resource.Quantity, mostMiB int64) bool {
	return amount.CmpInt64(1<<20) >= 0 && amount.CmpInt64(mostMiB<<20) <= 0
}

func (g *nodeGroup) node(number int) *corev1.Node {
	threads := *g.CPU.Sockets * *g.CPU.CoresPerSocket * *g.CPU.ThreadsPerCore
	size := placement.Resources{MilliCPU: int64(threads) * 1000, MemoryBytes: g.Memory.Value()}
	node := newNode(NodeName(g.Name, number), size, podsPerNode)
	maps.Copy(node.Labels, g.Labels)
	node.Labels[v1alpha1.LabelNodeGroup] = g.Name
	node.Spec.Taints = g.Taints
	return node
}
