package input

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
)

// Workload is pods to place, and the objects that they refer to.
type Workload struct {
	// Pods are in file order, pending, and defaulted as the API server would.
	Pods    []*corev1.Pod
	Context []runtime.Object
	// Notes says what was skipped, rounded or assumed.
	Notes Notes

	profiles profiles
	// seen locates the objects of the files, and the claims that were made for their pods.
	seen map[Ref]Position
}

// ReadWorkload reads an openb CSV or Kubernetes manifests. A DaemonSet's pods
// depend on the nodes.
func ReadWorkload(path string, stdin io.Reader, nodes []*corev1.Node) (*Workload, error) {
	r := newManifestReader(metav1.NamespaceDefault)
	files, err := readFiles([]string{path}, stdin, r.notes)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if openbPods.isTable(f) {
			err = openbPods.eachRow(f, r.addRow)
		} else {
			err = eachDocument(f, r.add)
		}
		if err != nil {
			return nil, err
		}
	}
	w := &Workload{Context: r.context, Notes: r.notes, profiles: r.profiles, seen: r.seen}
	for _, d := range r.declared {
		w.addController(d)
	}
	declared := r.innermost()
	if err := checkCounts(declared, maxPods); err != nil {
		return nil, err
	}
	for _, d := range declared {
		if err := w.expand(d, nodes); err != nil {
			return nil, err
		}
	}
	w.settleClaims()
	if len(w.Pods) == 0 {
		return nil, files[0].at(1).errorf("found no pods; give CSV rows, or Pods, Rollouts, Deployments, ReplicaSets, StatefulSets, DaemonSets or Jobs%s", w.Notes.indented())
	}
	return w, nil
}

// addController gives default spreading what it looks for. A Deployment goes by way of a ReplicaSet.
func (w *Workload) addController(d *Declared) {
	switch controller := d.object.(type) {
	case *appsv1.ReplicaSet, *appsv1.StatefulSet:
		w.Context = append(w.Context, controller)
	case *appsv1.Deployment:
		set := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name + ".deployment"},
			Spec:       appsv1.ReplicaSetSpec{Selector: controller.Spec.Selector},
		}
		w.Context = append(w.Context, set)
		d.Pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	}
}

// innermost leaves out a controller if what it made is there too, as in an export, and a workload that a Rollout adopts.
func (r *manifestReader) innermost() []*Declared {
	declared := slices.DeleteFunc(r.declared, func(d *Declared) bool {
		if d.Adopts == (Ref{}) {
			return false
		} else if d.Pod == nil || d.Replicas == nil {
			r.notes.add(d.From, "skipped a Rollout that takes its template or replicas from the workload that it adopts")
			return true
		}
		r.owners[d.Adopts] = true
		return false
	})
	return slices.DeleteFunc(declared, func(d *Declared) bool { return d.Kind != podKind && r.owners[d.Ref] })
}

func (w *Workload) expand(d *Declared, nodes []*corev1.Node) (err error) {
	switch {
	case len(d.Pod.Spec.SchedulingGates) > 0:
		w.Notes.add(d.From, "skipped a pod that has scheduling gates")
	case d.Kind == podKind:
		err = w.addPod(d.From, d.Pod)
	case d.OnEachNode():
		for i := 0; i < len(nodes) && err == nil; i++ {
			if DaemonRunsOn(d.Pod, nodes[i]) {
				pod := d.Pod.DeepCopy()
				pod.Name, pod.Spec.NodeName = d.Name+"-"+nodes[i].Name, nodes[i].Name
				err = w.addPod(d.From, pod)
			}
		}
	default:
		for n := 0; n < int(ptr.Deref(d.Replicas, 1)) && err == nil; n++ {
			pod := d.Pod.DeepCopy()
			pod.Name = d.PodName(n)
			w.addClaims(d, pod)
			err = w.addPod(d.From, pod)
		}
	}
	return err
}

// addPod takes ownership of a pod and makes it a new, pending one.
func (w *Workload) addPod(at Position, pod *corev1.Pod) error {
	if len(w.Pods) == maxPods {
		return at.errorf("more than %d pods", maxPods)
	}
	pod.Namespace = cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	pod.UID = types.UID(strconv.Itoa(len(w.Pods)))
	pod.Spec.SchedulerName = v1alpha1.SchedulerName
	if pod.Spec.NodeName != "" {
		pinTo(pod, pod.Spec.NodeName)
	}
	makeNew(pod)
	w.Pods = append(w.Pods, pod)
	return nil
}

// ApplyProfiles gives the machines the pools of the workload's CPUProfiles. It
// then takes the pools out of the ordinary CPU of machines and pods, as an
// administrator and admission would.
func (w *Workload) ApplyProfiles(machines []Machine) error {
	if err := w.profiles.reserve(machines, w.Notes); err != nil {
		return err
	}
	pools := PoolNames(machines)
	for _, pod := range w.Pods {
		pools.RemoveOrdinaryCPU(pod)
	}
	return nil
}
