package input

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// Workload is pods to place, and the objects that they refer to.
type Workload struct {
	// Pods are in file order, pending, and defaulted as the API server would.
	Pods    []*corev1.Pod
	Context []runtime.Object
	// Skipped counts, by kind, the objects that have no bearing on placement.
	Skipped map[string]int

	nodes []*corev1.Node
	seen  map[objectKey]Position
	// An export may have both a controller and what it made, which must count once.
	owners       map[objectKey]bool
	expandedFrom map[*corev1.Pod]objectKey
}

// ReadWorkload reads an openb CSV or Kubernetes manifests. A DaemonSet's pods
// depend on the nodes.
func ReadWorkload(path string, stdin io.Reader, nodes []*corev1.Node) (*Workload, error) {
	files, err := readFiles(path, stdin)
	if err != nil {
		return nil, err
	}
	w := &Workload{
		Skipped: map[string]int{}, nodes: nodes,
		seen: map[objectKey]Position{}, owners: map[objectKey]bool{}, expandedFrom: map[*corev1.Pod]objectKey{},
	}
	for _, f := range files {
		if openbPods.isTable(f) {
			err = openbPods.eachRow(f, w.addRow)
		} else {
			err = eachDocument(f, w.addDocument)
		}
		if err != nil {
			return nil, err
		}
	}
	w.Pods = slices.DeleteFunc(w.Pods, func(pod *corev1.Pod) bool { return w.owners[w.expandedFrom[pod]] })
	if len(w.Pods) == 0 {
		return nil, files[0].at(1).errorf("found no pods; give CSV rows, or Pods, Deployments, ReplicaSets, StatefulSets, DaemonSets or Jobs")
	}
	return w, nil
}

// addPod takes ownership of a pod and makes it a new, pending one.
func (w *Workload) addPod(at Position, pod *corev1.Pod) error {
	if len(w.Pods) == maxPods {
		return at.errorf("more than %d pods", maxPods)
	}
	pod.Namespace = cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	pod.UID = types.UID(strconv.Itoa(len(w.Pods)))
	pod.ManagedFields, pod.DeletionTimestamp, pod.Status = nil, nil, corev1.PodStatus{}
	delete(pod.Annotations, v1alpha1.AnnotationGrant)
	pod.Spec.SchedulerName = v1alpha1.SchedulerName
	if pod.Spec.NodeName != "" {
		pinTo(pod, pod.Spec.NodeName)
	}
	coredefaults.SetObjectDefaults_Pod(pod)
	w.Pods = append(w.Pods, pod)
	return nil
}

// pinTo turns a node name into an affinity, as the DaemonSet controller does,
// so that the pod is still checked and given cards.
func pinTo(pod *corev1.Pod, node string) {
	pod.Spec.NodeName = ""
	pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity, node)
}

// checkPod refuses what the API server or the scheduler would. specPath leads to the pod's spec.
func checkPod(d document, pod *corev1.Pod, specPath ...string) error {
	path := func(more ...string) []string { return slices.Concat(specPath, more) }
	if len(pod.Spec.Containers) == 0 {
		return d.at(specPath...).errorf("the pod has no containers")
	}
	_, err := request.Demand(pod)
	invalid, _ := errors.AsType[*request.Error](err)

	names := map[string]bool{}
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		field := []string{"containers", strconv.Itoa(i)}
		if apps := len(pod.Spec.Containers); i >= apps {
			field = []string{"initContainers", strconv.Itoa(i - apps)}
		}
		resources := path(append(field, "resources")...)
		switch {
		case names[container.Name]:
			return d.at(path(field...)...).errorf("two containers are named %q", container.Name)
		case invalid != nil && invalid.Container == container.Name:
			return d.at(append(resources, "limits", string(invalid.Resource))...).errorf("%v", invalid)
		}
		names[container.Name] = true
		if err := checkRequirements(d, &container.Resources, resources); err != nil {
			return err
		}
	}
	if pod.Spec.Resources != nil {
		if err := checkRequirements(d, pod.Spec.Resources, path("resources")); err != nil {
			return err
		}
	}
	if _, err := framework.NewPodInfo(pod); err != nil {
		return d.at(path("affinity")...).errorf("affinity: %v", err)
	}
	return checkAmounts(d, pod.Spec.Overhead, path("overhead")...)
}

func checkRequirements(d document, r *corev1.ResourceRequirements, path []string) error {
	return cmp.Or(
		checkAmounts(d, r.Requests, slices.Concat(path, []string{"requests"})...),
		checkAmounts(d, r.Limits, slices.Concat(path, []string{"limits"})...),
	)
}
