package input

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

type objectKey struct{ kind, namespace, name string }

// object is a pointer to a Kubernetes object of type T.
type object[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// manifest is a document, and the namespace of its object if that names none.
type manifest struct {
	document
	namespace string
}

func (w *Workload) addDocument(d document) error {
	return w.addManifest(manifest{d, metav1.NamespaceDefault})
}

func (w *Workload) addManifest(d manifest) error {
	if d.kind == "" || d.apiVersion == "" {
		return d.at().errorf("the object needs an apiVersion and a kind")
	}
	switch d.apiVersion + " " + d.kind {
	case "v1 Pod":
		return read(w, d, w.addLonePod)
	case "apps/v1 Deployment":
		return read(w, d, w.addDeployment)
	case "apps/v1 ReplicaSet":
		return read(w, d, w.addReplicaSet)
	case "apps/v1 StatefulSet":
		return read(w, d, w.addStatefulSet)
	case "apps/v1 DaemonSet":
		return read(w, d, w.addDaemonSet)
	case "batch/v1 Job":
		return read(w, d, w.addJob)
	case "stowage.dev/v1alpha1 Rollout":
		return readRollout(w, d, w.addRollout)
	case "v1 Namespace":
		return readContext(w, d, coredefaults.SetObjectDefaults_Namespace)
	case "stowage.dev/v1alpha1 GPUQuota":
		return read(w, d, w.addQuota)
	case "stowage.dev/v1alpha1 CPUProfile":
		return w.profiles.add(d.document)
	case "v1 Service":
		return readContext(w, d, coredefaults.SetObjectDefaults_Service)
	case "v1 PersistentVolume":
		return readContext(w, d, func(volume *corev1.PersistentVolume) {
			coredefaults.SetObjectDefaults_PersistentVolume(volume)
			if volume.Status.Phase == corev1.VolumePending {
				volume.Status.Phase = corev1.VolumeAvailable // as its controller would set at once
			}
		})
	case "v1 PersistentVolumeClaim":
		return readContext(w, d, coredefaults.SetObjectDefaults_PersistentVolumeClaim)
	case "storage.k8s.io/v1 StorageClass":
		return readContext(w, d, storagedefaults.SetObjectDefaults_StorageClass)
	}
	kind := schema.FromAPIVersionAndKind(d.apiVersion, d.kind)
	// A custom resource's group has a dot.
	builtIn := scheme.Scheme.IsGroupRegistered(kind.Group) || !strings.Contains(kind.Group, ".")
	switch {
	case builtIn && slices.Contains([]string{"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"}, d.kind):
		return d.at("apiVersion").errorf("%s has no kind %s; use v1 for Pod, batch/v1 for Job and apps/v1 for the rest", d.apiVersion, d.kind)
	case kind.Group == v1alpha1.GroupName && d.kind != "NodeInventory" && d.kind != "NodeGroup", builtIn && !scheme.Scheme.Recognizes(kind):
		return d.at("kind").errorf("%s has no kind %s; check the spelling of both", d.apiVersion, d.kind)
	}
	w.Notes.add(d.at(), "skipped an object of kind "+d.kind)
	return nil
}

// read decodes an object, checks its name and hands it on.
func read[T any, P object[T]](w *Workload, d manifest, add func(document, P) error) error {
	decoded, err := decode[T](d.document)
	if err != nil {
		return err
	}
	obj := P(decoded)
	switch any(obj).(type) {
	case *corev1.Namespace, *corev1.PersistentVolume, *storagev1.StorageClass, *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
		obj.SetNamespace("")
	default:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), d.namespace))
	}
	if obj.GetName() == "" {
		if obj.GetGenerateName() == "" {
			return d.at("metadata").errorf("the %s has no name", d.kind)
		}
		obj.SetName(obj.GetGenerateName() + strconv.Itoa(len(w.seen)))
	}
	// The volume plugins' caches compare versions.
	obj.SetResourceVersion(cmp.Or(obj.GetResourceVersion(), "1"))
	key := objectKey{d.kind, obj.GetNamespace(), obj.GetName()}
	if first, repeated := w.seen[key]; repeated {
		return d.at("metadata", "name").errorf("%s %s is also at %s; each needs its own name", d.kind, key.name, first)
	}
	w.seen[key] = d.at()
	for _, owner := range OwnersOf(obj) {
		w.owners[objectKey{owner.Kind, owner.Namespace, owner.Name}] = true
	}
	return add(d.document, obj)
}

func readContext[T any, P object[T]](w *Workload, d manifest, setDefaults func(P)) error {
	return read(w, d, func(_ document, obj P) error {
		setDefaults(obj)
		w.Context = append(w.Context, obj)
		return nil
	})
}

func (w *Workload) addLonePod(d document, pod *corev1.Pod) error {
	if request.Finished(pod) {
		w.Notes.add(d.at(), "skipped a pod that has finished")
		return nil
	}
	if err := checkPod(d, pod, "spec"); err != nil {
		return err
	}
	return w.addPod(d.at(), pod)
}

// addDeployment goes by way of a ReplicaSet, which is what default spreading looks for.
func (w *Workload) addDeployment(d document, deployment *appsv1.Deployment) error {
	spec := deployment.Spec
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name + ".deployment"},
		Spec:       appsv1.ReplicaSetSpec{Selector: spec.Selector},
	}
	w.Context = append(w.Context, set)
	owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	return w.addReplicas(d, deployment, owner, &spec.Template, "replicas", spec.Replicas)
}

func (w *Workload) addReplicaSet(d document, set *appsv1.ReplicaSet) error {
	w.Context = append(w.Context, set)
	return w.addReplicas(d, set, controllerRef(d, set), &set.Spec.Template, "replicas", set.Spec.Replicas)
}

func (w *Workload) addStatefulSet(d document, set *appsv1.StatefulSet) error {
	w.Context = append(w.Context, set)
	return w.addReplicas(d, set, controllerRef(d, set), &set.Spec.Template, "replicas", set.Spec.Replicas)
}

// addJob adds the pods that run at one time.
func (w *Workload) addJob(d document, job *batchv1.Job) error {
	if w.skipsJob(d, job) {
		return nil
	}
	field, pods := parallelism(job)
	return w.addReplicas(d, job, controllerRef(d, job), &job.Spec.Template, field, pods)
}

func (w *Workload) skipsJob(d document, job *batchv1.Job) bool {
	idle := ptr.Deref(job.Spec.Suspend, false) || jobutil.IsJobFinished(job)
	if idle {
		w.Notes.add(d.at(), "skipped a Job that is suspended or has finished")
	}
	return idle
}

// parallelism returns how many of a Job's pods run at one time, and the field that says so.
func parallelism(job *batchv1.Job) (field string, pods *int32) {
	most := ptr.Deref(job.Spec.Parallelism, 1)
	if completions := job.Spec.Completions; completions != nil && *completions < most {
		return "completions", completions
	}
	return "parallelism", &most
}

func (w *Workload) addReplicas(d document, of metav1.Object, owner *metav1.OwnerReference, template *corev1.PodTemplateSpec, field string, replicas *int32) error {
	count := int(ptr.Deref(replicas, 1))
	if count < 0 || count > maxPods-len(w.Pods) {
		return d.at("spec", field).errorf("%s is %d; it cannot be negative, and there can be %d pods in all", field, count, maxPods)
	}
	model, err := w.podFrom(d, of, owner, template)
	for i := 0; i < count && err == nil; i++ {
		pod := model.DeepCopy()
		pod.Name = of.GetName() + "-" + strconv.Itoa(i)
		if set, stateful := of.(*appsv1.StatefulSet); stateful {
			w.addClaims(d.at(), set, pod)
		}
		err = w.addExpanded(d, of, pod)
	}
	return err
}

func (w *Workload) addDaemonSet(d document, set *appsv1.DaemonSet) error {
	model, err := w.podFrom(d, set, controllerRef(d, set), &set.Spec.Template)
	if err != nil {
		return err
	}
	daemonutil.AddOrUpdateDaemonPodTolerations(&model.Spec)
	affinity := nodeaffinity.GetRequiredNodeAffinity(model)
	for _, node := range w.nodes {
		matches, err := affinity.Match(node)
		if err != nil {
			return d.at("spec", "template", "spec", "affinity").errorf("affinity: %v", err)
		}
		if !matches || repels(node, model) {
			continue
		}
		pod := model.DeepCopy()
		pod.Name, pod.Spec.NodeName = set.Name+"-"+node.Name, node.Name
		if err := w.addExpanded(d, set, pod); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) addExpanded(d document, from metav1.Object, pod *corev1.Pod) error {
	w.expandedFrom[pod] = objectKey{d.kind, from.GetNamespace(), from.GetName()}
	return w.addPod(d.at(), pod)
}

func repels(node *corev1.Node, pod *corev1.Pod) bool {
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	return untolerated
}

func controllerRef(d document, owner metav1.Object) *metav1.OwnerReference {
	return metav1.NewControllerRef(owner, schema.FromAPIVersionAndKind(d.apiVersion, d.kind))
}

func (w *Workload) podFrom(d document, of metav1.Object, owner *metav1.OwnerReference, template *corev1.PodTemplateSpec) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.OwnerReferences = of.GetNamespace(), []metav1.OwnerReference{*owner}
	return pod, checkPod(d, pod, "spec", "template", "spec")
}
