package plan

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/whatif"
)

// workload is one of the manifests' on its way to a verdict.
type workload struct {
	*input.Declared
	result Workload
	// model is its pod as admission leaves it.
	model *corev1.Pod
	// pods are those that need a node.
	pods []*corev1.Pod
}

// afterAll is later than the creation of any real pod, so that the new ones queue behind those.
var afterAll = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// expand makes the workloads' pods, and the world that they come into.
func (p *planner) expand(declared []*input.Declared) error {
	owned := podsByOwner(p.cluster.snapshot.Pods)
	replaced := map[*corev1.Pod]bool{}
	for _, d := range declared {
		w := &workload{Declared: d, result: Workload{Ref: d.Ref}}
		present := slices.Concat(owned[d.Adopts], owned[d.Ref])
		if err := p.chooseModel(w, present); err != nil {
			return err
		}
		refusal := p.admit(w.model)
		if w.OnEachNode() {
			present = p.addDaemons(w, present)
		} else {
			present = p.addReplicas(w, present)
		}
		w.result.Pods = w.result.Running + len(w.pods)
		if w.keepAdmitted(0, refusal); refusal != nil && w.result.Running > 0 {
			p.note("%s keeps the pods that run, but an update of them would not be admitted: %v", w.Ref, refusal)
		}
		for _, pod := range present {
			if replaced[pod] = true; pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && len(w.pods) > 0 {
				p.note("%s counts as it is after its update; an old pod and its replacement may both need room for a while", w.Ref)
			}
		}
		p.workloads = append(p.workloads, w)
	}

	staying := slices.DeleteFunc(slices.Clone(p.cluster.snapshot.Pods), func(pod *corev1.Pod) bool { return replaced[pod] })
	quotas := map[string]resourceQuotas{}
	for i, w := range p.workloads {
		if _, known := quotas[w.Namespace]; !known {
			quotas[w.Namespace] = newResourceQuotas(list[*corev1.ResourceQuota](p.objects, w.Namespace), staying)
		}
		w.keepAdmitted(quotas[w.Namespace].take(w.model, len(w.pods)))
		created := metav1.NewTime(afterAll.Add(time.Duration(i) * time.Second))
		for n, pod := range w.pods {
			pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprintf("plan-%d-%d", i, n)), created
			pod.Spec.Volumes = p.volumesOf(pod, w.Declared)
		}
	}
	p.world = p.worldWith(staying)
	return nil
}

func (p *planner) chooseModel(w *workload, present []*corev1.Pod) error {
	switch {
	case w.Pod != nil:
		w.model = w.Pod.DeepCopy()
	case len(present) > 0:
		w.model = modelOf(present[len(present)-1])
	default:
		return &input.Error{Position: w.From, Cause: fmt.Sprintf("the Rollout takes its template from %s, which has no pod here; add that to the files", w.Adopts)}
	}
	if w.Kind == "Rollout" {
		w.model.Spec.SchedulerName = v1alpha1.SchedulerName
	}
	if len(w.model.Spec.ResourceClaims) > 0 {
		w.model.Spec.ResourceClaims = nil
		p.note("the resource claims of %s are left out, and are assumed to be met on every node", w.Ref)
	}
	if !p.cluster.fromFile && get[*corev1.Namespace](p.objects, "", w.Namespace) == nil {
		p.note("namespace %s does not exist, and is assumed to be created without labels or quotas", w.Namespace)
	}
	return nil
}

// keepAdmitted keeps the first so many pods, if there is a refusal for the rest.
func (w *workload) keepAdmitted(pods int, refusal error) {
	if refusal != nil && pods < len(w.pods) {
		w.result.NeverFit += len(w.pods) - pods
		w.result.Refusals = append(w.result.Refusals, Refusal{len(w.pods) - pods, NotAdmitted, "would not be admitted: " + refusal.Error()})
		w.pods = w.pods[:pods]
	}
}

func (p *planner) replicasOf(w *workload) int {
	if w.Replicas != nil {
		return int(*w.Replicas)
	}
	// As with a HorizontalPodAutoscaler, which is why a manifest leaves the number out.
	for _, ref := range []input.Ref{w.Ref, w.Adopts} {
		if replicas, exists := p.cluster.replicas[ref]; exists {
			return min(int(replicas), input.MaxDeclaredPods)
		}
	}
	return 1
}

// addReplicas returns those of the present pods that go.
func (p *planner) addReplicas(w *workload, present []*corev1.Pod) (replaced []*corev1.Pod) {
	replicas, needs := p.replicasOf(w), needsOf(w.model)
	names, kept := make(map[string]bool, replicas), map[string]bool{}
	for n := range replicas {
		names[w.PodName(n)] = true
	}
	for _, pod := range present {
		if len(kept) < replicas && needs.metBy(pod) && hasClaimsOf(w.model, pod) && (w.Kind != "StatefulSet" || names[pod.Name]) {
			kept[pod.Name] = true
		} else {
			replaced = append(replaced, pod)
		}
	}
	w.result.Running = len(kept)
	model := w.model
	if node := model.Spec.NodeName; node != "" {
		model = input.Pinned(model, node)
	}
	for n := 0; len(kept)+len(w.pods) < replicas; n++ {
		if pod := *model; !kept[w.PodName(n)] {
			pod.Name = w.PodName(n)
			w.pods = append(w.pods, &pod)
		}
	}
	return replaced
}

// addDaemons returns those of the present pods that go.
func (p *planner) addDaemons(w *workload, present []*corev1.Pod) (replaced []*corev1.Pod) {
	onNode, kept := map[string]*corev1.Pod{}, map[*corev1.Pod]bool{}
	for _, pod := range present {
		onNode[pod.Spec.NodeName] = pod
	}
	for _, node := range p.cluster.snapshot.Nodes {
		if !input.DaemonRunsOn(w.model, node) {
			continue
		}
		pod := input.Pinned(w.model, node.Name)
		if old := onNode[node.Name]; old != nil && needsOf(pod).metBy(old) && hasClaimsOf(pod, old) {
			kept[old] = true
		} else {
			pod.Name = w.Name + "-" + node.Name
			w.pods = append(w.pods, pod)
		}
	}
	w.result.Running = len(kept)
	return slices.DeleteFunc(present, func(pod *corev1.Pod) bool { return kept[pod] })
}

func (p *planner) worldWith(pods []*corev1.Pod) decide.World {
	snapshot := &whatif.Snapshot{Nodes: p.cluster.snapshot.Nodes, Inventories: p.cluster.snapshot.Inventories, Pods: pods}
	for _, ofType := range p.objects {
		for _, obj := range ofType {
			snapshot.Add(obj)
		}
	}
	sets := slices.Clone(p.cluster.daemonSets)
	for _, w := range p.workloads {
		if w.OnEachNode() {
			sets = append(slices.DeleteFunc(sets, func(set appsv1.DaemonSet) bool { return set.Namespace == w.Namespace && set.Name == w.Name }), appsv1.DaemonSet{
				ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, UID: types.UID(w.String())},
				Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: w.model.ObjectMeta, Spec: w.model.Spec}},
			})
		}
	}
	world := decide.World{Snapshot: snapshot, Groups: slices.Clone(p.cluster.groups)}
	for i := range world.Groups {
		if group := &world.Groups[i]; group.Template != nil {
			group.Daemons = template.Daemons(group.Template, group.Name, sets)
		}
	}
	return world
}
