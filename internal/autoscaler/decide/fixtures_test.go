package decide_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// TestMain fixes the seed of the property tests. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const zone = corev1.LabelTopologyZone

func amount(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// group builds a group of up to 100 nodes with 16 cores and 64Gi.
type group struct{ decide.Group }

func cpuGroup(name string) group {
	return group{decide.Group{Name: name, Max: 100, Template: &v1alpha1.ResolvedNode{
		Labels:      map[string]string{},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: amount(16), corev1.ResourceMemory: resource.MustParse("64Gi")},
	}}}
}

func gpuGroup(name string, cards int, model string) group {
	g := cpuGroup(name).label(v1alpha1.LabelManageGPUs, "true")
	for i := range cards {
		g.Template.GPUs = append(g.Template.GPUs, v1alpha1.GPU{UUID: fmt.Sprint("GPU-", i), Index: int32(i), Model: model, MemoryMiB: 16 << 10, Healthy: true})
	}
	return g
}

func (g group) price(hourly float64) group    { g.HourlyPrice = &hourly; return g }
func (g group) limits(least, most int) group  { g.Min, g.Max = least, most; return g }
func (g group) coming(nodes int) group        { g.Coming, g.Size = nodes, g.Size+nodes; return g }
func (g group) stuck(why string) group        { g.CannotGrow = why; return g }
func (g group) label(key, value string) group { g.Template.Labels[key] = value; return g }
func (g group) daemon(p pod) group            { g.Daemons = append(g.Daemons, p.Pod); return g }

func (g group) has(name corev1.ResourceName, n int) group {
	g.Template.Allocatable[name] = amount(n)
	return g
}

func (g group) tainted(key string) group {
	g.Template.Taints = append(g.Template.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	return g
}

// nodes gives the group the nodes name-1, name-2 and so on.
func (g group) nodes(n int) group {
	for i := range n {
		g.Nodes = append(g.Nodes, fmt.Sprint(g.Name, "-", i+1))
	}
	g.Size += n
	return g
}

// pod builds a ready pod of Stowage's, which a ReplicaSet owns.
type pod struct{ *corev1.Pod }

func newPod(name string) pod {
	return pod{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), Labels: map[string]string{"app": name}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{SchedulerName: v1alpha1.SchedulerName, Containers: []corev1.Container{{
			Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}},
		}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}}.ownedBy("apps/v1", "ReplicaSet")
}

func share(name string, percent int) pod {
	return newPod(name).asks(v1alpha1.ResourceGPUPercent, percent)
}
func whole(name string, cards int) pod { return newPod(name).asks(v1alpha1.ResourceGPU, cards) }
func cores(name string, n int) pod     { return newPod(name).asks(corev1.ResourceCPU, n) }

func (p pod) asks(name corev1.ResourceName, n int) pod {
	resources := p.Spec.Containers[0].Resources
	resources.Requests[name], resources.Limits[name] = amount(n), amount(n)
	return p
}

func (p pod) ownedBy(apiVersion, kind string) pod {
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: p.Name, UID: p.UID, Controller: new(true)}}
	return p
}

func (p pod) bare() pod                       { p.OwnerReferences = nil; return p }
func (p pod) on(node string) pod              { p.Spec.NodeName = node; return p }
func (p pod) system() pod                     { p.Namespace = metav1.NamespaceSystem; return p }
func (p pod) ofX() pod                        { p.Labels["app"] = "x"; return p }
func (p pod) annotated(key, value string) pod { p.Annotations[key] = value; return p }
func (p pod) only(model string) pod           { return p.annotated(v1alpha1.AnnotationGPUModels, model) }
func (p pod) priority(priority int32) pod     { p.Spec.Priority = &priority; return p }
func (p pod) foreign() pod                    { p.Spec.SchedulerName = corev1.DefaultSchedulerName; return p }
func (p pod) deleted() pod                    { p.DeletionTimestamp = &metav1.Time{}; return p }
func (p pod) nominated(node string) pod       { p.Status.NominatedNodeName = node; return p }

func (p pod) gated() pod {
	p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	return p
}

func (p pod) selects(key, value string) pod {
	p.Spec.NodeSelector = map[string]string{key: value}
	return p
}

func (p pod) tolerant() pod {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return p
}

func (p pod) onPort80() pod {
	p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, ContainerPort: 80}}
	return p
}

func (p pod) volume(source corev1.VolumeSource) pod {
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", len(p.Spec.Volumes)), VolumeSource: source})
	return p
}

func ofApp(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func (p pod) apart(key string) pod {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofApp(p.Labels["app"])}},
	}}
	return p
}

func (p pod) beside(app string) pod {
	p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: ofApp(app)}},
	}}
	return p
}

func (p pod) spread(key string) pod {
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofApp(p.Labels["app"])},
	}
	return p
}

// onCard binds the pod, with a grant of one card.
func (p pod) onCard(node string, card int) pod {
	demand, _ := request.Demand(p.Pod)
	return p.on(node).annotated(v1alpha1.AnnotationGrant, request.EncodeGrant(placement.Grant{{Name: "app", Cards: []placement.CardGrant{
		{UUID: fmt.Sprint(node, "#", card), Index: card, Model: "T4", Load: demand.Containers[0].Share.On(16 << 10)},
	}}}))
}

func (p pod) times(n int) (copies []pod) {
	for i := range n {
		copied := p.DeepCopy()
		copied.Name = fmt.Sprint(p.Name, "-", i)
		copied.UID = types.UID(copied.Name)
		copies = append(copies, pod{copied})
	}
	return copies
}

func plain(pods []pod) (plain []*corev1.Pod) {
	for _, p := range pods {
		plain = append(plain, p.Pod)
	}
	return plain
}

func quota(limits map[string]int) *v1alpha1.GPUQuota {
	q := &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"}}
	for _, model := range slices.Sorted(maps.Keys(limits)) {
		q.Spec.Limits = append(q.Spec.Limits, v1alpha1.GPULimit{Model: model, Cards: amount(limits[model])})
	}
	return q
}

func worldOf(groups []group, pods []pod) decide.World {
	world := decide.World{Snapshot: &whatif.Snapshot{Pods: plain(pods)}}
	for _, g := range groups {
		world.Groups = append(world.Groups, g.Group)
		for _, name := range g.Nodes {
			node, inventory := whatif.NewNode(g.Template, g.Name, name)
			world.Add(node)
			world.Add(inventory)
		}
	}
	return world
}

// pending returns the pods that have no node.
func pending(world decide.World) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(world.Pods), func(p *corev1.Pod) bool { return p.Spec.NodeName != "" })
}

// stem is a pod's name without the number that [pod.times] gave it.
func stem(p *corev1.Pod) string {
	name, _, _ := strings.Cut(p.Name, "-")
	return name
}
