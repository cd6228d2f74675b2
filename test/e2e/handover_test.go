package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
)

// pluginNode plays the GPU Operator's plugin and the kubelet's device manager on
// a node that the sandbox does not simulate. Its five minutes last until a probe has come.
type pluginNode struct {
	*lab
	name string
	// stubborn is a plugin that ignores the operator's label.
	stubborn atomic.Bool
	// restarted is how many more probes find the resource restored from the checkpoint.
	restarted atomic.Int32
	// known is whether the kubelet knows of the resource, and so fails our pods.
	known atomic.Bool
}

func newPluginNode(t *testing.T) *pluginNode {
	t.Helper()
	l := newLab(t, shared, 1, 2)
	n := &pluginNode{lab: l, name: l.node(1)}
	node := n.current()
	l.edit(node, func() {
		delete(node.Labels, v1alpha1.LabelSandboxNode)
		delete(node.Labels, v1alpha1.LabelManageGPUs)
		node.Labels[handover.LabelOperatorPlugin] = "true"
	})
	l.advertise(n.name, map[corev1.ResourceName]int64{nvidiaGPU: 2})
	n.known.Store(true)
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(t.Context(), n.sync, 50*time.Millisecond) })
	t.Cleanup(running.Wait)
	return n
}

// sync leaves what fails to its next turn.
func (n *pluginNode) sync(ctx context.Context) {
	node, pods := &corev1.Node{}, &corev1.PodList{}
	if errors.Join(n.Get(ctx, client.ObjectKey{Name: n.name}, node), n.List(ctx, pods, client.MatchingFields{"spec.nodeName": n.name})) != nil {
		return
	}
	list := func(capacity, allocatable int64) {
		before := client.MergeFrom(node.DeepCopy())
		node.Status.Capacity[nvidiaGPU] = *resource.NewQuantity(capacity, resource.DecimalSI)
		node.Status.Allocatable[nvidiaGPU] = *resource.NewQuantity(allocatable, resource.DecimalSI)
		_ = n.Status().Patch(ctx, node, before)
	}
	switch offered := node.Status.Allocatable[nvidiaGPU]; {
	case node.Labels[handover.LabelOperatorPlugin] == "true" || n.stubborn.Load():
		if n.known.Store(true); offered.IsZero() {
			list(2, 2)
		}
	case !offered.IsZero():
		list(2, 0)
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil {
			_ = n.Delete(ctx, &pod, client.GracePeriodSeconds(0))
		} else if pod.Namespace == manifests.DefaultNamespace && pod.Status.StartTime == nil {
			if pod.Status.StartTime = new(metav1.Now()); n.known.Load() {
				pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "UnexpectedAdmissionError"
				list(0, 0)
				n.known.Store(n.restarted.Add(-1) >= 0)
			}
			_ = n.Status().Update(ctx, &pod)
		}
	}
}

func (n *pluginNode) current() *corev1.Node { return n.nodeNamed(n.name) }

func (l *lab) nodeNamed(name string) *corev1.Node {
	l.Helper()
	node := &corev1.Node{}
	must(l.T, l.Get(l.Context(), client.ObjectKey{Name: name}, node))
	return node
}

func (l *lab) handOver(direction handover.Direction, flags ...string) (stdout, stderr string, exitCode int) {
	l.Helper()
	return stowage(l.T, append([]string{"node", string(direction), l.node(1), "--kubeconfig", l.dir.Kubeconfig()}, flags...)...)
}

func (l *lab) mustHandOver(direction handover.Direction, flags ...string) string {
	l.Helper()
	stdout, stderr, exitCode := l.handOver(direction, flags...)
	if exitCode != 0 {
		l.Fatalf("%s exited with %d:\n%s", direction, exitCode, stderr)
	}
	return stdout
}

// withPluginCard adds a pod as another scheduler would have bound it.
func (n *pluginNode) withPluginCard(name string, options ...podOption) {
	n.Helper()
	n.submit(name, scheduledBy(corev1.DefaultSchedulerName), onNode(n.name), limit(nvidiaGPU, "1"), all(options...))
}

// controlledBy names an owner of a kind that the garbage collector does not know, and so leaves alone.
func controlledBy(kind string) podOption {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)}}
	}
}

// ownership is what a handover changes on a node.
type ownership struct {
	OptedIn, Plugin  string
	Listed, Cordoned bool
	Notes, Probes    int
}

func (n *pluginNode) wantOwnership(direction handover.Direction, cordoned bool) {
	n.Helper()
	node, probes := n.current(), &corev1.PodList{}
	must(n.T, n.List(n.Context(), probes, client.InNamespace(manifests.DefaultNamespace), client.MatchingFields{"spec.nodeName": n.name}))
	got := ownership{
		OptedIn: node.Labels[v1alpha1.LabelManageGPUs], Plugin: node.Labels[handover.LabelOperatorPlugin],
		Listed: n.lists(n.name, nvidiaGPU) || n.known.Load(), Cordoned: node.Spec.Unschedulable, Probes: len(probes.Items),
	}
	for key := range node.Annotations {
		if strings.HasPrefix(key, v1alpha1.AnnotationHandover) {
			got.Notes++
		}
	}
	want := ownership{OptedIn: "true", Plugin: "false", Cordoned: cordoned}
	if direction == handover.Release {
		want = ownership{Plugin: "true", Listed: true, Cordoned: cordoned}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		n.Errorf("after %s (-want +got):\n%s", direction, diff)
	}
}

func TestANodeIsAdoptedAndReleased(t *testing.T) {
	t.Parallel()
	n := newPluginNode(t)
	n.withPluginCard("trainer", controlledBy("Job"))
	n.withPluginCard("bare")
	n.submit("web", onNode(n.name))
	n.restarted.Store(2)

	t.Log("Neither an obstacle nor a dry run changes anything.")
	if _, stderr, code := n.handOver(handover.Adopt); code != 1 || !strings.Contains(stderr, "no controller would replace "+n.lab.name+"/bare") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
	if _, stderr, code := n.handOver(handover.Adopt, "--force", "-n", "absent"); code != 1 || !strings.Contains(stderr, "namespace absent takes no probe pod") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
	var plan handover.Plan
	must(t, json.Unmarshal([]byte(n.mustHandOver(handover.Adopt, "--force", "--dry-run", "-o", "json")), &plan))
	wantText(t, plan.Steps[1].Description, n.lab.name+"/bare", n.lab.name+"/trainer")
	if n.wantOwnership(handover.Release, false); len(n.pods()) != 3 {
		t.Fatal("a pod was evicted")
	}

	t.Log("The node opens only when the kubelet, which restarts meanwhile, has forgotten the plugin.")
	n.mustHandOver(handover.Adopt, "--force")
	n.wantOwnership(handover.Adopt, false)
	wantText(t, n.mustHandOver(handover.Adopt), "is adopted already")
	n.submit("share", limit(nvidiaGPU, "1"), controlledBy("Job"))
	n.cardOf(n.bound("share"))

	n.mustHandOver(handover.Release)
	n.wantOwnership(handover.Release, false)
	wantText(t, n.mustHandOver(handover.Release), "is released already")
	if pods := n.pods(); len(pods) != 1 || pods[0].Name != "web" {
		t.Errorf("want only the pod without a card to be left, got %v", pods)
	}
}

func TestAHandoverResumesOrTurnsBackAfterAnyStep(t *testing.T) {
	t.Parallel()
	// run stops when it is about to report a step with that beginning.
	run := func(n *pluginNode, direction handover.Direction, stopAt string) error {
		ctx, cancel := context.WithTimeout(n.Context(), patience)
		defer cancel()
		return (&handover.Handover{
			Options: handover.Options{Direction: direction}, Client: n.WithWatch, Node: n.name, ProbeNamespace: manifests.DefaultNamespace,
			Report: func(line string) {
				if stopAt != "" && strings.HasPrefix(strings.ReplaceAll(line, n.lab.name+"/", ""), stopAt) {
					cancel()
				}
			},
		}).Run(ctx)
	}
	for first, steps := range map[handover.Direction][]string{
		handover.Adopt:   {"Evict job", "Switch off", "Evict daemon", "Hand the cards", "Have the kubelet", "Check with", "Uncordon"},
		handover.Release: {"Evict job", "Take the cards", "Evict daemon", "Switch on", "Uncordon"},
	} {
		for _, step := range steps {
			for _, then := range []handover.Direction{first, first.Opposite()} {
				t.Run(fmt.Sprintf("%s until %s, then %s", first, step, then), func(t *testing.T) {
					t.Parallel()
					n := newPluginNode(t)
					add := n.withPluginCard
					if first == handover.Release {
						must(t, run(n, handover.Adopt, ""))
						add = func(name string, options ...podOption) { n.submit(name, percent(10), all(options...)); n.bound(name) }
					}
					add("job", controlledBy("Job"))
					add("daemon", controlledBy("DaemonSet"))
					if err := run(n, first, step); !errors.Is(err, context.Canceled) || !n.current().Spec.Unschedulable {
						t.Fatalf("want an interruption that leaves the node cordoned, got %v", err)
					}
					before := len(n.pods())
					must(t, run(n, then, ""))
					n.wantOwnership(then, false)
					if left := len(n.pods()); then == first && left > 0 || then != first && left != before {
						t.Errorf("%d of %d pods are left", left, before)
					}
				})
			}
		}
	}
}

func TestAHandoverSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	n := newPluginNode(t)
	node := n.current()
	n.edit(node, func() { node.Spec.Unschedulable = true })
	n.stubborn.Store(true)
	n.withPluginCard("guarded", controlledBy("Job"), func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "guarded"} })
	guarded := n.pod("guarded")
	guarded.Status.Phase, guarded.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	must(t, n.Status().Update(t.Context(), unconditionally(guarded)))
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: n.lab.name, Name: "keep-one"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: guarded.Labels}},
	}
	n.create(budget)
	timesOut := func(wants ...string) {
		t.Helper()
		eventually(t, func() error {
			_, stderr, code := n.handOver(handover.Adopt, "--timeout", "1s")
			_, failure, _ := strings.Cut(stderr, "Error: gave up waiting after 1s (--timeout)")
			missing := slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(failure, want) })
			return unless(code == 1 && !missing && strings.Contains(stderr, "stowage node release "+n.name), stderr)
		})
	}
	timesOut("may not be evicted yet", "keep-one")
	if n.pod("guarded") == nil || n.current().Labels[handover.LabelOperatorPlugin] != "true" {
		t.Fatal("the pod or its plugin is gone in spite of the budget")
	}
	must(t, n.Delete(t.Context(), budget))
	timesOut("still offers [nvidia.com/gpu]", "the GPU Operator does not run")
	n.stubborn.Store(false)
	n.mustHandOver(handover.Adopt)
	n.wantOwnership(handover.Adopt, true)
}

func TestASimulatedNodeIsReleasedAndAdopted(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.run("share", percent(10), controlledBy("Job"))
	wantText(t, l.mustHandOver(handover.Adopt), "is adopted already")
	wantText(t, l.mustHandOver(handover.Release), "Evict "+l.name+"/share")
	l.seen(l.node(1))
	l.refuse("next", percent(10))
	l.mustHandOver(handover.Adopt)
	l.running("next")
}

func TestAHandoverStopsWhenReplacementsKeepReturning(t *testing.T) {
	t.Parallel()
	n := newPluginNode(t)
	made := 0
	replace := func() { made++; n.withPluginCard(fmt.Sprint("pinned-", made), controlledBy("ReplicaSet")) }
	replace()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	err := (&handover.Handover{
		Options: handover.Options{Direction: handover.Adopt}, Client: n.WithWatch, Node: n.name, ProbeNamespace: manifests.DefaultNamespace,
		Report: func(line string) {
			if strings.HasPrefix(line, "Evict ") {
				replace()
			}
		},
	}).Run(ctx)
	if wantText(t, fmt.Sprint(err), "keep returning", n.lab.name+"/pinned-4"); made != 4 {
		t.Errorf("%d pods were made, want 4", made)
	}
}

func TestAHandoverLiftsOnlyItsOwnCordon(t *testing.T) {
	t.Parallel()
	n := newPluginNode(t)
	n.stubborn.Store(true)
	eventually(t, func() error {
		_, stderr, _ := n.handOver(handover.Adopt, "--timeout", "500ms")
		return unless(strings.Contains(stderr, "an earlier run cordoned the node"), stderr)
	})
	for _, cordoned := range []bool{false, true} {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned))
		must(t, n.Patch(t.Context(), n.current(), patch, client.FieldOwner("kubectl")))
	}
	n.stubborn.Store(false)
	n.mustHandOver(handover.Adopt)
	n.wantOwnership(handover.Adopt, true)
}

// restrictImages denies the pods that match, in CEL, any image from outside registry.corp.
func (l *lab) restrictImages(match string) {
	l.Helper()
	named := metav1.ObjectMeta{Name: l.name}
	l.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			RuleWithOperations: manifests.Rule([]admissionv1.OperationType{admissionv1.Create}, corev1.GroupName, "pods"),
		}}},
		MatchConditions: []admissionv1.MatchCondition{{Name: "match", Expression: match}},
		Validations: []admissionv1.Validation{{
			Expression: "object.spec.containers.all(c, c.image.startsWith('registry.corp/'))", Message: "images must come from registry.corp",
		}},
	}})
	l.create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: l.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
}

func TestANodeIsAdoptedUnderAPolicyOnImages(t *testing.T) {
	t.Parallel()
	n := newPluginNode(t)
	n.restrictImages(fmt.Sprintf("object.spec.?nodeName.orValue('') == %q", n.name))
	eventually(t, func() error {
		stdout, stderr, code := n.handOver(handover.Adopt, "--dry-run")
		return unless(code == 0 && strings.Contains(stderr, "images must come from registry.corp") && !strings.Contains(stdout, "probe"), stdout+stderr)
	})
	wantText(t, n.mustHandOver(handover.Adopt, "--probe-image", "registry.corp/pause"), "Check with a probe pod")
	n.wantOwnership(handover.Adopt, false)

	t.Log("Without an image that is allowed, it does without probes.")
	n.advertise(n.name, map[corev1.ResourceName]int64{nvidiaGPU: 0})
	node := n.current()
	n.edit(node, func() { delete(node.Labels, v1alpha1.LabelManageGPUs) })
	n.mustHandOver(handover.Adopt)
	n.wantOwnership(handover.Adopt, false)
}
