package step

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

const (
	tick     = 5 * time.Second
	soak     = 3 * tick
	deadline = 12 * tick
)

// A version's name says how its pods behave.
const (
	agentCrashes     = "agent-crashes"
	agentDiesYoung   = "agent-dies-young"
	agentKillsNode   = "agent-kills-node"
	schedulerCrashes = "scheduler-crashes"
)

type testingT interface {
	Helper()
	Fatalf(string, ...any)
}

// world plays Kubernetes' controllers and kubelets, and the reconciler.
type world struct {
	t testingT
	Cluster
	installation v1alpha1.Installation
	now          time.Time
	// hostile nodes run no agent, whatever its version.
	hostile sets.Set[string]
	// pressed nodes fail its pod outright.
	pressed sets.Set[string]
	// touched has, by version, the nodes whose agent has run it.
	touched map[string]sets.Set[string]
	made    int
}

func nodeName(n int) string { return fmt.Sprintf("node-%02d", n) }

func newWorld(t testingT, nodes int) *world {
	w := &world{
		t: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), hostile: sets.New[string](), touched: map[string]sets.Set[string]{},
		Cluster: Cluster{Namespace: manifests.DefaultNamespace, Deployments: map[string]*appsv1.Deployment{}, Nodes: map[string]Node{}, Admitting: true},
	}
	for n := range nodes {
		w.Nodes[nodeName(n)] = Node{Ready: true}
	}
	w.installation.Spec.Upgrade = v1alpha1.UpgradePolicy{Soak: &metav1.Duration{Duration: soak}, ProgressDeadline: &metav1.Duration{Duration: deadline}}
	return w
}

func installed(t testingT, nodes int) *world {
	t.Helper()
	w := newWorld(t, nodes)
	w.ask("v1")
	w.until(v1alpha1.InstallationRunning)
	return w
}

func (w *world) ask(version string) {
	w.installation.Spec.Version = version
	w.installation.Generation++
}

func (w *world) setReady(node string, ready bool) {
	w.Nodes[node] = Node{Ready: ready, Managed: w.Nodes[node].Managed}
}

func (w *world) message() string {
	return meta.FindStatusCondition(w.installation.Status.Conditions, v1alpha1.ConditionReady).Message
}

// until runs up to a phase whose message has the words.
func (w *world) until(phase v1alpha1.InstallationPhase, words ...string) {
	w.t.Helper()
	for range 200 {
		if w.step(); w.installation.Status.Phase == phase && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(w.message(), word) }) {
			return
		}
	}
	w.t.Fatalf("want %s with %q, and it stays %s: %s", phase, words, w.installation.Status.Phase, w.message())
}

func (w *world) step() {
	w.t.Helper()
	w.runKubernetes()
	w.reconcile()
}

func (w *world) reconcile() {
	w.t.Helper()
	plan := Next(&w.installation, &w.Cluster, w.now)
	w.checkPlan(plan)
	for _, obj := range plan.Apply {
		w.apply(obj)
	}
	if plan.Prune {
		maps.DeleteFunc(w.Deployments, func(name string, _ *appsv1.Deployment) bool {
			return !slices.ContainsFunc(plan.Apply, func(obj client.Object) bool { return obj.GetName() == name })
		})
	}
	// Only what the API server keeps is remembered.
	w.installation.Status = v1alpha1.InstallationStatus{}
	if data, err := json.Marshal(plan.Status); err != nil || json.Unmarshal(data, &w.installation.Status) != nil {
		w.t.Fatalf("the status cannot be stored: %v", err)
	}
	for _, pod := range plan.Replace {
		pod.DeletionTimestamp = new(metav1.NewTime(w.now))
	}
}

func (w *world) apply(obj client.Object) {
	switch wanted := obj.(type) {
	case *appsv1.DaemonSet:
		if w.Agents == nil {
			w.Agents = &appsv1.DaemonSet{ObjectMeta: wanted.ObjectMeta}
		}
		if !equality.Semantic.DeepEqual(w.Agents.Spec, wanted.Spec) {
			w.Agents.Spec = wanted.Spec
			w.Agents.Generation++
		}
	case *appsv1.Deployment:
		if w.Deployments[wanted.Name] == nil {
			w.Deployments[wanted.Name] = &appsv1.Deployment{ObjectMeta: wanted.ObjectMeta}
		}
		if live := w.Deployments[wanted.Name]; !equality.Semantic.DeepEqual(live.Spec, wanted.Spec) {
			live.Spec = wanted.Spec
			live.Generation++
		}
	}
}

func (w *world) runKubernetes() {
	w.now = w.now.Add(tick)
	w.Pods = slices.DeleteFunc(w.Pods, func(pod corev1.Pod) bool {
		node, exists := w.Nodes[pod.Spec.NodeName]
		if !isAgent(&pod) {
			return pod.DeletionTimestamp != nil || w.Deployments[pod.Labels[manifests.LabelName]] == nil
		}
		return !exists || node.Ready && pod.DeletionTimestamp != nil
	})
	for i := range w.Pods {
		w.runPod(&w.Pods[i])
	}
	if w.Agents != nil {
		w.runDaemonSet()
	}
	for _, name := range slices.Sorted(maps.Keys(w.Deployments)) {
		w.runDeployment(w.Deployments[name])
	}
}

func isAgent(pod *corev1.Pod) bool { return pod.Labels[manifests.LabelName] == string(manifests.Agent) }

func isReady(pod *corev1.Pod) bool {
	_, ready := readySince(pod)
	return ready
}

func versionOf(pod *corev1.PodSpec) string {
	_, tag, _ := strings.Cut(pod.Containers[0].Image, ":")
	return tag
}

func (w *world) runPod(pod *corev1.Pod) {
	node, version := pod.Spec.NodeName, versionOf(&pod.Spec)
	works := version != schedulerCrashes || pod.Labels[manifests.LabelName] != string(manifests.Scheduler)
	if isAgent(pod) {
		if w.pressed.Has(node) {
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Message: "The node had condition: [DiskPressure]"}
			return
		}
		if version == agentKillsNode && pod.DeletionTimestamp == nil {
			w.setReady(node, false)
		}
		works = w.Nodes[node].Ready && !w.hostile.Has(node) && version != agentCrashes &&
			(version != agentDiesYoung || w.now.Sub(pod.CreationTimestamp.Time) < soak)
	}
	if status := corev1.ConditionStatus(statusOf(works)); conditionOf(pod, corev1.PodReady).Status != status {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(w.now)}}}
	}
}

func (w *world) create(template *corev1.PodTemplateSpec, node string) {
	w.made++
	pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.CreationTimestamp, pod.Spec.NodeName = fmt.Sprint("pod-", w.made), metav1.NewTime(w.now), node
	w.Pods = append(w.Pods, pod)
}

func (w *world) runDaemonSet() {
	set, template := w.Agents, &w.Agents.Spec.Template
	for _, node := range slices.Sorted(maps.Keys(w.Nodes)) {
		if !slices.ContainsFunc(w.Pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }) {
			w.create(template, node)
			w.touched[versionOf(&template.Spec)] = sets.New(node).Union(w.touched[versionOf(&template.Spec)])
		}
	}
	set.Status = appsv1.DaemonSetStatus{ObservedGeneration: set.Generation, DesiredNumberScheduled: int32(len(w.Nodes))}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return
	}
	// An old pod that is not ready goes at once, and a ready one only while all the others are.
	pods := w.podsOf(set.Name)
	for _, pod := range pods {
		if !isOf(pod, revisionOf(template)) && (!isReady(pod) || !slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return !isReady(other) })) {
			pod.DeletionTimestamp = new(metav1.NewTime(w.now))
		}
	}
}

func (w *world) runDeployment(live *appsv1.Deployment) {
	replicas, d := *live.Spec.Replicas, deployment{live, live, w.podsOf(live.Name)}
	count := int32(len(d.pods))
	for _, pod := range d.pods {
		if !isOf(pod, revisionOf(&live.Spec.Template)) && (!isReady(pod) || d.status().Ready > replicas) {
			pod.DeletionTimestamp = new(metav1.NewTime(w.now))
			count--
		}
	}
	for updated := d.status().Updated; updated < replicas && count <= replicas; updated, count = updated+1, count+1 {
		w.create(&live.Spec.Template, "")
	}
	live.Status = appsv1.DeploymentStatus{ObservedGeneration: live.Generation, Replicas: count}
}

// versions returns those of the pods, or of one component's.
func (w *world) versions(of ...manifests.Account) []string {
	found := sets.New[string]()
	for i := range w.Pods {
		if pod := &w.Pods[i]; pod.DeletionTimestamp == nil && (len(of) == 0 || slices.Contains(of, manifests.Account(pod.Labels[manifests.LabelName]))) {
			found.Insert(versionOf(&pod.Spec))
		}
	}
	return sets.List(found)
}

// checkPlan holds every plan of every test to what an upgrade promises.
func (w *world) checkPlan(plan Plan) {
	w.t.Helper()
	agents, status := w.podsOf(string(manifests.Agent)), plan.Status
	working := slices.DeleteFunc(slices.Clone(plan.Replace), func(pod *corev1.Pod) bool { return !isReady(pod) })
	if len(working) > max(1, len(w.Nodes)/10) {
		w.t.Fatalf("%d working agents of %d are replaced at once", len(working), len(w.Nodes))
	}
	for _, pod := range plan.Replace {
		if !w.Nodes[pod.Spec.NodeName].Ready || isOf(pod, revisionOf(&w.Agents.Spec.Template)) {
			w.t.Fatalf("the agent on %s is deleted, and would not come back any newer", pod.Spec.NodeName)
		}
	}
	for _, obj := range plan.Apply {
		wanted, is := obj.(*appsv1.Deployment)
		if !is || w.Deployments[wanted.Name] == nil || status.RolledBack != nil {
			continue
		}
		if version := versionOf(&wanted.Spec.Template.Spec); version != versionOf(&w.Deployments[wanted.Name].Spec.Template.Spec) &&
			slices.ContainsFunc(agents, func(pod *corev1.Pod) bool { return w.Nodes[pod.Spec.NodeName].Ready && versionOf(&pod.Spec) != version }) {
			w.t.Fatalf("%s goes to %s ahead of an agent", wanted.Name, version)
		}
	}
	if plan.Prune && status.Attempt != nil {
		w.t.Fatalf("what a rollback may need is pruned")
	}
}
