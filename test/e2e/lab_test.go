package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/simnode"
	"stowage.dev/stowage/test/audit"
)

// lab is one test's part of a sandbox: a namespace, and a group of nodes of the
// same name to which its pods are confined.
type lab struct {
	*testing.T
	client.WithWatch
	dir  sandbox.Dir
	name string
}

// newLab makes nodes with that many 16Gi T4s each.
func newLab(t *testing.T, dir sandbox.Dir, nodes, cards int) *lab {
	t.Helper()
	return newLabOf(t, dir, nodes, t4s(cards))
}

func t4s(cards int) string { return fmt.Sprintf("gpus: {count: %d, model: T4, memory: 16Gi}", cards) }

// newLabOf makes nodes with the hardware that fields of a node group describe.
func newLabOf(t *testing.T, dir sandbox.Dir, nodes int, hardware string) *lab {
	t.Helper()
	l := namespaceIn(t, dir)
	if dir == shared {
		t.Cleanup(l.quieten)
	}
	l.addNodes(nodes, hardware)
	l.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000})
	return l
}

// quieten deletes what the controller, the scheduler and the autoscaler would work on again
// at every change in another lab. Nodes stay, since a pod without a selector may be on any.
func (l *lab) quieten() {
	if l.Failed() {
		return
	}
	ctx, here := context.Background(), client.InNamespace(l.name)
	for _, workloads := range []client.Object{&v1alpha1.Rollout{}, &appsv1.Deployment{}} {
		must(l.T, l.DeleteAllOf(ctx, workloads, here))
	}
	must(l.T, l.DeleteAllOf(ctx, &corev1.Pod{}, here, client.MatchingFields{"spec.nodeName": ""}))
	must(l.T, client.IgnoreNotFound(l.Delete(ctx, &v1alpha1.CPUProfile{ObjectMeta: metav1.ObjectMeta{Name: l.name}})))
}

// addNodes brings the lab up to that many nodes.
func (l *lab) addNodes(nodes int, hardware string) {
	l.Helper()
	machines, _, err := input.ReadNodes(input.Stdin, strings.NewReader(fmt.Sprintf("nodeGroups: [{name: %s, count: %d, %s}]", l.name, nodes, hardware)))
	must(l.T, err)
	_, err = simnode.Register(l.Context(), l.WithWatch, machines, sandbox.KubernetesVersion)
	must(l.T, err)
}

// managed hands the lab's foreign dialects to Stowage, and waits until admission has seen that.
func (l *lab) managed() *lab {
	l.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	l.edit(namespace, func() { namespace.Labels = map[string]string{v1alpha1.LabelManaged: "true"} })
	eventually(l.T, func() error {
		_, err := l.admit(limit(nvidiaGPU, "1"), onNode("any"))
		return unless(apierrors.IsForbidden(err), fmt.Sprint("the namespace is not managed yet: ", err))
	})
	return l
}

// as returns a component's client.
func (l *lab) as(component sandbox.Component) client.Client {
	l.Helper()
	config, err := kube.Config("", l.dir.KubeconfigOf(component))
	must(l.T, err)
	c, err := kube.NewClient(config)
	must(l.T, err)
	return c
}

// userWith returns the client of a user who has a role in the lab's namespace.
func (l *lab) userWith(name string, role rbacv1.RoleRef) client.Client {
	l.Helper()
	l.create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: name}, RoleRef: role, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	})
	config, err := l.dir.RESTConfig()
	must(l.T, err)
	config.Impersonate.UserName = name
	c, err := kube.NewClient(config)
	must(l.T, err)
	return c
}

func (l *lab) bindAsScheduler(name, node string, annotations map[string]string) {
	l.Helper()
	must(l.T, l.as(sandbox.Scheduler).SubResource("binding").Create(l.Context(), l.newPod(name), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, Target: corev1.ObjectReference{Name: node},
	}))
}

func (l *lab) node(number int) string { return fmt.Sprintf("%s-%d", l.name, number) }

func (l *lab) create(obj client.Object) {
	l.Helper()
	must(l.T, client.IgnoreAlreadyExists(l.Create(l.Context(), obj)))
}

// edit patches the object with what change does to it.
func (l *lab) edit(obj client.Object, change func()) {
	l.Helper()
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	change()
	must(l.T, l.Patch(l.Context(), obj, before))
}

func (l *lab) cards(node string) []v1alpha1.GPU {
	l.Helper()
	inventory := &v1alpha1.NodeInventory{}
	must(l.T, l.Get(l.Context(), client.ObjectKey{Name: node}, inventory))
	return inventory.Status.GPUs
}

func (l *lab) editCards(node string, change func([]v1alpha1.GPU) []v1alpha1.GPU) error {
	inventory := &v1alpha1.NodeInventory{}
	must(l.T, l.Get(l.Context(), client.ObjectKey{Name: node}, inventory))
	inventory.Status.GPUs = change(inventory.Status.GPUs)
	return l.Status().Update(l.Context(), inventory)
}

func (l *lab) newPod(name string, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: name},
		Spec: corev1.PodSpec{
			SchedulerName: v1alpha1.SchedulerName,
			NodeSelector:  map[string]string{v1alpha1.LabelNodeGroup: l.name},
			Containers:    []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{}}}},
		},
	}
	all(options...)(pod)
	return pod
}

func (l *lab) submit(name string, options ...podOption) {
	l.Helper()
	must(l.T, l.Create(l.Context(), l.newPod(name, options...)))
}

// run submits a pod and waits until it runs.
func (l *lab) run(name string, options ...podOption) *corev1.Pod {
	l.Helper()
	l.submit(name, options...)
	return l.running(name)
}

// refuse submits a pod, waits until it is unschedulable, and returns why.
func (l *lab) refuse(name string, options ...podOption) string {
	l.Helper()
	l.submit(name, options...)
	return l.unschedulable(name)
}

func (l *lab) await(name, what string, holds func(*corev1.Pod) bool) *corev1.Pod {
	l.Helper()
	var pod *corev1.Pod
	eventually(l.T, func() error {
		pod = l.pod(name)
		if pod == nil || !holds(pod) {
			return fmt.Errorf("pod %s is not %s: %v", name, what, pod)
		}
		return nil
	})
	return pod
}

// pod returns nil if there is no such pod.
func (l *lab) pod(name string) *corev1.Pod {
	l.Helper()
	pod := &corev1.Pod{}
	err := l.Get(l.Context(), client.ObjectKey{Namespace: l.name, Name: name}, pod)
	if apierrors.IsNotFound(err) {
		return nil
	}
	must(l.T, err)
	return pod
}

func (l *lab) pods() []corev1.Pod {
	l.Helper()
	var list corev1.PodList
	must(l.T, l.List(l.Context(), &list, client.InNamespace(l.name)))
	return list.Items
}

// watchPods returns every change from now on. It resumes when the server drops a watch that falls behind.
func (l *lab) watchPods() <-chan watch.Event {
	l.Helper()
	var now corev1.PodList
	must(l.T, l.List(l.Context(), &now, client.InNamespace(l.name)))
	watcher, err := watchtools.NewRetryWatcherWithContext(l.Context(), now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return l.Watch(ctx, &corev1.PodList{}, &client.ListOptions{Namespace: l.name, Raw: &options})
		},
	})
	must(l.T, err)
	return watcher.ResultChan()
}

func (l *lab) inPhase(name string, phase corev1.PodPhase) *corev1.Pod {
	l.Helper()
	return l.await(name, string(phase), func(pod *corev1.Pod) bool { return pod.Status.Phase == phase })
}

func (l *lab) running(name string) *corev1.Pod {
	l.Helper()
	return l.inPhase(name, corev1.PodRunning)
}

func (l *lab) bound(name string) *corev1.Pod {
	l.Helper()
	return l.await(name, "bound", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

func refusalOf(pod *corev1.Pod) string {
	if _, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonUnschedulable {
		return c.Message
	}
	return ""
}

func (l *lab) decided(name string) *corev1.Pod {
	l.Helper()
	return l.await(name, "decided", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" || refusalOf(pod) != "" })
}

func (l *lab) unschedulable(name string) string {
	l.Helper()
	pod := l.decided(name)
	if pod.Spec.NodeName != "" {
		l.Fatalf("pod %s was placed on %s with %s", name, pod.Spec.NodeName, pod.Annotations[v1alpha1.AnnotationGrant])
	}
	return refusalOf(pod)
}

// awaitRefusal submits such pods until one is refused for the reason. That shows
// when the scheduler has seen a change.
func (l *lab) awaitRefusal(ask podOption, reason string) {
	l.Helper()
	eventually(l.T, func() error {
		got := l.probe(ask)
		return unless(strings.Contains(got, reason), "a probe was not refused for "+reason+": "+got)
	})
}

// probe returns why such a pod is refused, or "" if it is placed, and removes it again.
func (l *lab) probe(ask podOption) string {
	l.Helper()
	name := "probe-" + rand.String(6)
	l.submit(name, ask)
	defer l.kill(name)
	return refusalOf(l.decided(name))
}

// settle waits until that many pods run, and all the others are refused for the reason.
func (l *lab) settle(want int, reason string) {
	l.Helper()
	eventually(l.T, func() error {
		running := 0
		for _, pod := range l.pods() {
			if pod.Status.Phase == corev1.PodRunning {
				running++
			} else if !strings.Contains(refusalOf(&pod), reason) {
				return fmt.Errorf("pod %s neither runs nor is refused for %q: %s", pod.Name, reason, refusalOf(&pod))
			}
		}
		return unless(running == want, fmt.Sprintf("%d pods run, want %d", running, want))
	})
}

func (l *lab) remove(name string, options ...client.DeleteOption) {
	l.Helper()
	must(l.T, l.Delete(l.Context(), l.newPod(name), options...))
}

func (l *lab) kill(name string) { l.Helper(); l.remove(name, client.GracePeriodSeconds(0)) }

// killAll tries again, since on a busy machine hundreds of pods take longer than a request may.
func (l *lab) killAll() {
	l.Helper()
	eventually(l.T, func() error {
		return l.DeleteAllOf(l.Context(), &corev1.Pod{}, client.InNamespace(l.name), client.GracePeriodSeconds(0))
	})
}

// event waits for an event about an object of the lab's, and returns its message.
func (l *lab) event(name, reason string) string { l.Helper(); return l.eventIn(l.name, name, reason) }

func (l *lab) eventIn(namespace, name, reason string) string {
	l.Helper()
	var events corev1.EventList
	eventually(l.T, func() error {
		must(l.T, l.List(l.Context(), &events, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": name, "reason": reason}))
		if len(events.Items) == 0 {
			return fmt.Errorf("%s has no %s event", name, reason)
		}
		return nil
	})
	return events.Items[0].Message
}

func (l *lab) grantOf(pod *corev1.Pod) (grant v1alpha1.Grant) {
	l.Helper()
	must(l.T, json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationGrant]), &grant))
	return grant
}

func (l *lab) cardOf(pod *corev1.Pod) string {
	l.Helper()
	return l.grantOf(pod).Containers["app"].GPUs[0].UUID
}

// audit checks the lab's stored grants, and returns how many there are.
func (l *lab) audit() int {
	l.Helper()
	config, err := l.dir.RESTConfig()
	must(l.T, err)
	report, err := audit.Namespace(l.Context(), kubernetes.NewForConfigOrDie(config), l.name)
	must(l.T, err)
	return report.Grants
}

func (l *lab) stowage(args ...string) string {
	l.Helper()
	return mustStowage(l.T, append(args, "--kubeconfig", l.dir.Kubeconfig(), "-n", l.name)...)
}

// namespaceIn returns a lab without nodes.
func namespaceIn(t *testing.T, dir sandbox.Dir) *lab {
	t.Helper()
	c, err := dir.Client()
	must(t, err)
	l := &lab{t, c, dir, "lab-" + rand.String(6)}
	l.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.name}})
	l.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "default"}})
	return l
}
