package step_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/whatif"
)

const (
	tick = 10 * time.Second
	// A node has 16 cores, and so room for two of the lab's pods.
	podCores, podsPerNode = 7, 2

	labelPool = "example.com/pool"
)

type tester interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// lab is a cluster and its cloud on a clock of their own. It carries plans out as the reconciler does.
type lab struct {
	tester
	config step.Config
	now    time.Time

	pools     []*pool
	cloudDown bool
	loses     loss
	frozen    string
	// keepsNodes is a cluster without a cloud controller, where a Node outlives its server.
	keepsNodes bool

	groups      []v1alpha1.NodeGroup
	nodes       []*corev1.Node
	inventories []*v1alpha1.NodeInventory
	pods        []*corev1.Pod
	daemonSets  []appsv1.DaemonSet
	rival       string
	// refusesEvictions stands for a budget that is used up after the autoscaler has looked.
	refusesEvictions bool
	serial           int

	// What has happened. A resize reads "gpu 1>2".
	resizes, evicted []string
	effects          int
	news             []v1alpha1.ScalingDecision
	notices          map[string]step.Notice
}

func newLab(t tester) *lab {
	return &lab{tester: t, now: time.Date(2030, 1, 1, 0, 0, 0, 5e8, time.UTC), notices: map[string]step.Notice{}, config: step.Config{
		Selection: step.Selection{Roles: []string{"worker"}}, Rules: decide.DefaultRules, ScaleDown: true,
		Timers:    decide.Timers{Unneeded: time.Minute, Unready: 2 * time.Minute, AfterAdd: time.Minute, AfterFailure: 3 * time.Minute, MaxRemovals: 10, MaxDrains: 1},
		Backoff:   step.Backoff{Initial: 5 * time.Minute, Max: 15 * time.Minute, Reset: time.Hour},
		Provision: 4 * time.Minute, AfterTaint: 5 * time.Second, Eviction: time.Minute, Termination: time.Minute,
		UnreadyCount: 3, UnreadyPercent: 45,
	}}
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// addGroup makes one of 0 to 6 nodes, which has had that many for a day.
func (l *lab) addGroup(name, price string, nodes int) *pool {
	p := &pool{
		Group:   cloud.Group{ID: "id-" + name, Name: name, Role: "worker", Max: new(6), MachineType: "m16"},
		machine: cloud.MachineType{Name: "m16", CPUs: 16, MemoryMiB: 64 << 10},
	}
	l.pools = append(l.pools, p)
	l.groups = append(l.groups, v1alpha1.NodeGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(l.now)}, Spec: v1alpha1.NodeGroupSpec{HourlyPrice: price},
	})
	p.add(nodes, l.now)
	for _, s := range p.servers {
		s.joined = true
		l.register(p, s.name).CreationTimestamp = metav1.NewTime(l.now.Add(-24 * time.Hour))
	}
	return p
}

func (l *lab) pool(name string) *pool {
	return l.pools[slices.IndexFunc(l.pools, func(p *pool) bool { return p.Name == name })]
}

func (l *lab) group(name string) *v1alpha1.NodeGroup {
	return &l.groups[slices.IndexFunc(l.groups, func(g v1alpha1.NodeGroup) bool { return g.Name == name })]
}

// node is nil if there is none.
func (l *lab) node(name string) *corev1.Node {
	if i := slices.IndexFunc(l.nodes, func(n *corev1.Node) bool { return n.Name == name }); i >= 0 {
		return l.nodes[i]
	}
	return nil
}

func (l *lab) register(p *pool, name string) *corev1.Node {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("62Gi"), corev1.ResourcePods: resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(l.now), Labels: map[string]string{corev1.LabelHostname: name, labelPool: p.Name}},
		Spec:       corev1.NodeSpec{ProviderID: "openstack:///" + idOf(name)},
		Status:     corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	l.nodes = append(l.nodes, node)
	return node
}

func (l *lab) powerOff(name string) {
	if pods := l.podsOn(name); len(pods) > 0 {
		l.Fatalf("%s is removed with the pod %s on it", name, pods[0].Name)
	}
	if l.keepsNodes && l.node(name) != nil {
		l.node(name).Status.Conditions[0].Status = corev1.ConditionUnknown
	} else {
		l.deleteNode(name)
	}
}

func (l *lab) deleteNode(name string) {
	l.nodes = slices.DeleteFunc(l.nodes, func(n *corev1.Node) bool { return n.Name == name })
}

// addPod adds one of a ReplicaSet's. The node may be empty.
func (l *lab) addPod(node string) *corev1.Pod {
	l.serial++
	name := fmt.Sprint("pod-", l.serial)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(l.now), Annotations: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app", UID: "app", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, SchedulerName: v1alpha1.SchedulerName, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(podCores, resource.DecimalSI)},
		}}}},
	}
	l.pods = append(l.pods, pod)
	return pod
}

func (l *lab) addPods(pods int, node string) {
	for range pods {
		l.addPod(node)
	}
}

func (l *lab) podsOn(node string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(l.pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
}

func (l *lab) deletePod(pod *corev1.Pod) {
	l.pods = slices.DeleteFunc(l.pods, func(other *corev1.Pod) bool { return other == pod })
}

func tainted(node *corev1.Node, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
}

// schedule is first fit, and knows nothing of cards: a pod that has limits waits for good.
func (l *lab) schedule() {
	for _, pod := range l.podsOn("") {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		for _, avoided := range []bool{false, true} {
			for _, node := range l.nodes {
				open := template.Ready(node) && !tainted(node, corev1.TaintEffectNoSchedule) && tainted(node, corev1.TaintEffectPreferNoSchedule) == avoided
				plain := len(pod.Spec.SchedulingGates)+len(pod.Spec.Containers[0].Resources.Limits) == 0
				if pod.Spec.NodeName == "" && plain && open && len(l.podsOn(node.Name)) < podsPerNode {
					pod.Spec.NodeName, pod.Status.Conditions = node.Name, nil
				}
			}
		}
	}
}

// advance lets a tick pass for all but the autoscaler.
func (l *lab) advance() {
	l.now = l.now.Add(tick)
	l.pods = slices.DeleteFunc(l.pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 })
	l.advanceCloud()
	l.schedule()
}

func (l *lab) observe() step.Observed {
	observed := step.Observed{
		Now: l.now, Scan: true, Rival: l.rival, NodeGroups: slices.Clone(l.groups), DaemonSets: l.daemonSets, Scratch: scratch,
		Snapshot: &whatif.Snapshot{Nodes: slices.Clone(l.nodes), Inventories: l.inventories, Pods: slices.Clone(l.pods)},
	}
	if l.cloudDown {
		observed.CloudError = cloud.Errorf(cloud.Unavailable, "503")
		return observed
	}
	read := &step.Cloud{
		Cluster: &cloud.Cluster{Frozen: l.frozen},
		Members: map[string]cloud.Member{}, Machines: map[string]cloud.MachineType{}, Instances: map[string][]cloud.Instance{},
	}
	for _, p := range l.pools {
		group, instances := p.read(l.now)
		read.Groups, read.Machines[p.Name], read.Instances[p.Name] = append(read.Groups, group), p.machine, instances
		for _, node := range l.nodes {
			member := cloud.Member{Group: p.Name, Instance: strings.TrimPrefix(node.Spec.ProviderID, "openstack:///")}
			if p.ignoresNames {
				member.Unremovable = "the driver ignores names"
			}
			if node.Labels[labelPool] == p.Name {
				read.Members[node.Name] = member
			}
		}
	}
	observed.Cloud = read
	return observed
}

// pass makes a plan, and dies after that many of its effects. It reports whether it died.
func (l *lab) pass(effects int) (died bool) {
	plan, err := step.Next(context.Background(), l.config, l.observe())
	l.must(err)
	lives := func() bool {
		if died = effects == 0; !died {
			effects, l.effects = effects-1, l.effects+1
		}
		return !died
	}
	for _, update := range plan.Updates {
		if lives() {
			l.store(update)
		}
	}
	for _, group := range plan.Sends {
		if !lives() {
			break
		}
		update, changed := step.Outcome(l.config, group, l.resize(step.Request(group)), l.now)
		if changed && lives() {
			l.store(update)
		}
		if update.Status.Resize != nil {
			break
		}
	}
	for _, notice := range plan.Notices {
		l.notices[notice.Pod.Name] = notice
	}
	for _, edit := range plan.Edits {
		if lives() {
			l.nodes[slices.Index(l.nodes, edit.Before)] = stored(l, edit.After)
		}
	}
	for _, pod := range plan.Evictions {
		if !l.refusesEvictions && lives() {
			l.evict(pod)
		}
	}
	for _, node := range plan.Remains {
		if lives() {
			l.deleteNode(node.Name)
		}
	}
	return died
}

// stored cuts times to the second, as an API server does.
func stored[T any](l *lab, object *T) *T {
	text, err := json.Marshal(object)
	l.must(err)
	object = new(T)
	l.must(json.Unmarshal(text, object))
	return object
}

func (l *lab) store(update step.Update) {
	*l.group(update.Name), l.news = *stored(l, update.NodeGroup), append(l.news, update.News...)
}

func (l *lab) evict(pod *corev1.Pod) {
	if pod.Annotations[decide.AnnotationSafeToEvict] == "false" {
		l.Fatalf("%s is evicted against its word", pod.Name)
	}
	pod.DeletionTimestamp, l.evicted = new(metav1.NewTime(l.now)), append(l.evicted, pod.Name)
	if !decide.LeftBehind(pod) {
		l.addPod("")
	}
}

func (l *lab) run(d time.Duration) {
	for range d / tick {
		l.advance()
		l.pass(math.MaxInt)
	}
}

// until runs for up to an hour.
func (l *lab) until(what string, holds func() bool) {
	l.Helper()
	for began := l.now; !holds(); l.run(tick) {
		if l.now.Sub(began) > time.Hour {
			l.Fatalf("still waiting until %s:\n%s", what, l)
		}
	}
}

func (l *lab) untilAllRun() {
	l.Helper()
	l.until("all pods run", func() bool { return len(l.podsOn("")) == 0 })
}

func (l *lab) untilDecided(action v1alpha1.ScalingAction) (message string) {
	l.Helper()
	l.news = nil
	is := func(d v1alpha1.ScalingDecision) bool { return d.Action == action }
	l.until("there is a "+string(action), func() bool { return slices.ContainsFunc(l.news, is) })
	return l.news[slices.IndexFunc(l.news, is)].Message
}

// atRest reports that nothing is under way, and that no node has a taint of the autoscaler's.
func (l *lab) atRest() bool {
	ours := func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintRemoving || t.Key == v1alpha1.TaintUnneeded }
	return !slices.ContainsFunc(l.nodes, func(n *corev1.Node) bool { return slices.ContainsFunc(n.Spec.Taints, ours) }) &&
		!slices.ContainsFunc(l.groups, func(g v1alpha1.NodeGroup) bool {
			return g.Status.Resize != nil || len(g.Status.Orders)+len(g.Status.Removals) > 0
		})
}

func (l *lab) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, l.now, l.resizes, len(l.podsOn("")), "pods wait")
	for _, node := range l.nodes {
		fmt.Fprintln(&text, node.Name, len(l.podsOn(node.Name)), "pods", node.Spec.Taints)
	}
	for _, group := range l.groups {
		group.Status.Template, group.Status.Seen, group.Status.Conditions = nil, nil, nil
		status, _ := json.Marshal(group.Status)
		fmt.Fprintf(&text, "%s %s\n", group.Name, status)
	}
	return text.String()
}

func (l *lab) wantResizes(want ...string) {
	l.Helper()
	if diff := cmp.Diff(want, l.resizes, cmpopts.EquateEmpty()); diff != "" {
		l.Fatalf("resizes (-want +got):\n%s%s", diff, l)
	}
}

func (l *lab) wantText(got, want string) {
	l.Helper()
	if !strings.Contains(got, want) {
		l.Fatalf("want %q in %q:\n%s", want, got, l)
	}
}

// wantFalse checks a group's condition, and returns its message.
func (l *lab) wantFalse(group, kind, reason string) string {
	l.Helper()
	condition := meta.FindStatusCondition(l.group(group).Status.Conditions, kind)
	if condition == nil || condition.Status != metav1.ConditionFalse || condition.Reason != reason {
		l.Fatalf("want %s of %s false for %s, and not %+v:\n%s", kind, group, reason, condition, l)
	}
	return condition.Message
}

func (l *lab) want(holds bool, what string) {
	l.Helper()
	if !holds {
		l.Fatalf("want %s:\n%s", what, l)
	}
}
