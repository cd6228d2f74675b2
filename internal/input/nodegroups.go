package input

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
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

	Min         *int             `json:"min"`
	Max         *int             `json:"max"`
	HourlyPrice json.Number      `json:"hourlyPrice"`
	BootTime    *metav1.Duration `json:"bootTime"`
}

func (r *nodeReader) addGroups(d document) error {
	if list := d.value("nodeGroups"); list != nil {
		if len(r.groups)+len(list.Content) > maxGroups {
			return d.at("nodeGroups").errorf("there can be %d groups in all; give fewer", maxGroups)
		}
		clearNones(list)
	}
	groups, err := decode[nodeGroupFile](d)
	if err != nil {
		return err
	}
	for i, group := range groups.NodeGroups {
		at := func(field string) Position {
			return d.at(slices.Concat([]string{"nodeGroups", strconv.Itoa(i)}, stepsOf(field))...)
		}
		if group.Memory == nil || group.CPU.CoresPerSocket == nil {
			r.notes.add(at("name"), "a group leaves out memory or cpu.coresPerSocket, which default to 64Gi and 16")
		}
		group.setDefaults()
		if field, problem := group.check(); problem != "" {
			return at(field).errorf("%s %s", field, problem)
		}
		if err := r.checkRoom(at("count"), *group.Count, group.GPUs.Count); err != nil {
			return err
		}
		if err := r.addGroup(at("name"), &group); err != nil {
			return err
		}
	}
	return nil
}

// clearNones reads nan and its like as a table does, but for what is free text.
func clearNones(node *yaml.Node) {
	for _, e := range entriesOf(node) {
		switch {
		case e.key == "name", e.key == "labels", e.key == "taints":
		case node.Kind == yaml.MappingNode && e.value.Kind == yaml.ScalarNode && isNone(e.value.Value):
			e.value.Tag, e.value.Style, e.value.Value = "!!null", 0, ""
		default:
			clearNones(e.value)
		}
	}
}

func (r *nodeReader) addGroup(at Position, group *nodeGroup) error {
	cards := cardSet{group.GPUs.Count, request.Model(group.GPUs.Model), group.GPUs.Memory.Value() >> 20}
	topology := r.topology(group.shape())
	hardware := func(node *corev1.Node) v1alpha1.NodeInventoryStatus {
		return v1alpha1.NodeInventoryStatus{GPUs: cards.gpus(node.Name, *group.CPU.Sockets), CPUTopology: topology}
	}
	for n := range *group.Count {
		node := group.node(n + 1)
		if err := r.add(at, node, hardware(node)); err != nil {
			return err
		}
	}
	template := group.node(0)
	r.groups = append(r.groups, Group{
		Name: group.Name, Count: *group.Count, Min: *group.Min, Max: *group.Max,
		HourlyPrice: plainDecimal(group.HourlyPrice), BootTime: group.BootTime.Duration,
		Template: newMachine(at, template, hardware(template)), Labels: group.Labels,
	})
	return nil
}

func (g *nodeGroup) shape() cpuShape {
	return cpuShape{*g.CPU.Sockets, *g.CPU.CoresPerSocket, *g.CPU.ThreadsPerCore}
}

func (g *nodeGroup) setDefaults() {
	g.Count = cmp.Or(g.Count, g.Min, new(1))
	g.Min, g.Max = cmp.Or(g.Min, g.Count), cmp.Or(g.Max, g.Count)
	g.BootTime = cmp.Or(g.BootTime, &metav1.Duration{})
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
	case g.shape().cpus() > v1alpha1.MaxCPUs:
		return "cpu", fmt.Sprintf("makes %d CPUs; a node can have %d at most", g.shape().cpus(), v1alpha1.MaxCPUs)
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
	case g.BootTime.Duration < 0 || g.BootTime.Duration > MaxWait:
		return "bootTime", fmt.Sprintf("cannot be negative, or over %g hours", MaxWait.Hours())
	}
	return "", ""
}

func plausibleMemory(amount resource.Quantity, mostMiB int64) bool {
	return amount.CmpInt64(1<<20) >= 0 && amount.CmpInt64(mostMiB<<20) <= 0
}

func (g *nodeGroup) node(number int) *corev1.Node {
	size := placement.Resources{MilliCPU: int64(g.shape().cpus()) * placement.OneCPU, MemoryBytes: g.Memory.Value()}
	node := newNode(NodeName(g.Name, number), size, podsPerNode)
	maps.Copy(node.Labels, g.Labels)
	node.Labels[v1alpha1.LabelNodeGroup] = g.Name
	node.Spec.Taints = g.Taints
	return node
}
