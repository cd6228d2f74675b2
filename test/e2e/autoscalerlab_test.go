package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// impatientSandbox removes a node two seconds after it has become unneeded.
func impatientSandbox(t *testing.T, driver openstack.Driver, flags ...string) sandbox.Dir {
	t.Helper()
	running, err := sandbox.Start(t.Context(), sandbox.Config{Dir: sandbox.Dir(t.TempDir()), CloudDriver: driver, ScaleDownAfter: 2 * time.Second, AutoscalerFlags: flags})
	must(t, err)
	t.Cleanup(func() {
		if running.Stop(); t.Failed() {
			log, _ := os.ReadFile(running.Dir.Log(sandbox.Autoscaler))
			t.Logf("The autoscaler's log:\n%s", log)
		}
	})
	return running.Dir
}

// farm is a lab whose pods are confined to its own groups in the sandbox's cloud.
// Its methods take a group's name, and a node's, without the lab's in front.
type farm struct {
	*lab
	cloud openstack.Admin
}

const labelFarm = "example.com/farm"

func newFarm(t *testing.T, dir sandbox.Dir) *farm {
	t.Helper()
	cloud, err := dir.Cloud()
	must(t, err)
	return &farm{newLab(t, dir, 0, 1), cloud}
}

func (f *farm) named(short string) string { return f.name + "-" + short }

// addGroup adds one that can grow to ten nodes, and cannot shrink below those that it starts with.
func (f *farm) addGroup(name string, nodes int, price float64, hardware string) *farm {
	f.Helper()
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(fmt.Sprintf(
		"nodeGroups: [{name: %s, count: %d, max: 10, hourlyPrice: %g, bootTime: 500ms, labels: {%s: %s}, %s}]", f.named(name), nodes, price, labelFarm, f.name, hardware)))
	must(f.T, err)
	_, err = f.dir.Furnish(f.Context(), fleet)
	must(f.T, err)
	f.groupSays(name, v1alpha1.ConditionCanGrow, v1alpha1.ReasonWithinLimits)
	return f
}

func (f *farm) here(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{labelFarm: f.name} }

func (f *farm) awaitGroup(name, what string, holds func(v1alpha1.NodeGroupStatus) bool) {
	f.Helper()
	eventually(f.T, func() error {
		group := &v1alpha1.NodeGroup{}
		must(f.T, f.Get(f.Context(), client.ObjectKey{Name: f.named(name)}, group))
		return unless(holds(group.Status), fmt.Sprintf("group %s is not %s: %+v", name, what, group.Status))
	})
}

func (f *farm) groupSays(name, kind, reason string, texts ...string) {
	f.Helper()
	f.awaitGroup(name, fmt.Sprint(kind, " for ", reason, texts), func(status v1alpha1.NodeGroupStatus) bool {
		c := meta.FindStatusCondition(status.Conditions, kind)
		return c != nil && c.Reason == reason && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(c.Message, text) })
	})
}

// decision waits for the event of one, and returns its message.
func (f *farm) decision(group string, action v1alpha1.ScalingAction) string {
	f.Helper()
	return f.eventIn(metav1.NamespaceDefault, f.named(group), string(action))
}

func (f *farm) overview() openstack.Overview {
	f.Helper()
	overview, err := f.cloud.Overview(f.Context())
	must(f.T, err)
	return overview
}

func (f *farm) configure(edit func(*openstack.Settings)) {
	f.Helper()
	must(f.T, f.cloud.Configure(f.Context(), edit))
}

// restsWith waits until the group has just the servers of those numbers, each with its node, and nothing under way.
func (f *farm) restsWith(group string, numbers ...int) {
	f.Helper()
	f.awaitGroup(group, fmt.Sprint("at rest with ", numbers), func(status v1alpha1.NodeGroupStatus) bool {
		var nodes corev1.NodeList
		must(f.T, f.List(f.Context(), &nodes, client.MatchingLabels{v1alpha1.LabelNodeGroup: f.named(group)}))
		has := func(server openstack.Server, number int) bool { return server.Number == number }
		return slices.EqualFunc(f.overview().Group(f.named(group)).Servers, numbers, has) && int(status.Size) == len(numbers) &&
			status.Resize == nil && len(status.Orders)+len(status.Removals) == 0 && len(nodes.Items) == len(numbers) &&
			!slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 })
	})
}

// resizes returns the sizes that Magnum has been asked for. A repeated request counts once.
func (f *farm) resizes(group string) (sizes []int) {
	f.Helper()
	all, err := f.cloud.Resizes(f.Context())
	must(f.T, err)
	for _, resize := range all {
		if resize.Group == f.named(group) {
			sizes = append(sizes, resize.Count)
		}
	}
	return slices.Compact(sizes)
}

func (f *farm) wantResizes(group string, want ...int) {
	f.Helper()
	if got := f.resizes(group); !slices.Equal(got, want) {
		f.Errorf("group %s was resized to %v, want %v", group, got, want)
	}
}

func (f *farm) wantOn(pod *corev1.Pod, node string) {
	f.Helper()
	if pod.Spec.NodeName != f.named(node) {
		f.Errorf("pod %s is on %q, want %s", pod.Name, pod.Spec.NodeName, f.named(node))
	}
}

// replicate makes pods that may be moved, and waits until they are ready.
func (f *farm) replicate(replicas int32, options ...podOption) *appsv1.ReplicaSet {
	f.Helper()
	const name = "app"
	template := f.template(name, append(options, f.here)...)
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template},
	}
	f.create(set)
	eventually(f.T, func() error {
		must(f.T, f.Get(f.Context(), client.ObjectKeyFromObject(set), set))
		return unless(set.Status.ReadyReplicas == replicas, fmt.Sprintf("%d pods of %s are ready", set.Status.ReadyReplicas, name))
	})
	return set
}

func (f *farm) signalAutoscaler(signal syscall.Signal) (pid int) {
	f.Helper()
	pid = f.autoscalerPID()
	if pid <= 0 {
		f.Fatal("the autoscaler is not running")
	}
	must(f.T, syscall.Kill(pid, signal))
	return pid
}

func (f *farm) autoscalerPID() int {
	f.Helper()
	state, err := f.dir.State()
	must(f.T, err)
	return state.PIDs[sandbox.Autoscaler]
}

// crashAutoscaler returns once the sandbox has started another.
func (f *farm) crashAutoscaler() {
	f.Helper()
	dead := f.signalAutoscaler(syscall.SIGKILL)
	eventually(f.T, func() error {
		pid := f.autoscalerPID()
		return unless(pid > 0 && pid != dead, "the autoscaler has not been started again")
	})
}
