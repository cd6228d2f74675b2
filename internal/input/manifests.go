package input

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// manifestReader checks manifests and sorts them by what they are for. [ReadWorkload]
// goes on to expand the workloads into pods, and [ReadManifests] leaves them whole.
type manifestReader struct {
	// namespace is that of an object that names none.
	namespace string
	notes     Notes

	declared []*Declared
	context  []runtime.Object
	profiles profiles
	seen     map[Ref]Position
	// owners has the controllers of all that was read.
	owners map[Ref]bool
}

func newManifestReader(namespace string) *manifestReader {
	return &manifestReader{namespace: namespace, notes: Notes{}, seen: map[Ref]Position{}, owners: map[Ref]bool{}}
}

func (r *manifestReader) add(d document) error {
	if d.kind == "" || d.apiVersion == "" {
		return d.at().errorf("the object needs an apiVersion and a kind")
	}
	switch d.apiVersion + " " + d.kind {
	case "v1 Pod":
		return read(r, d, r.addPod)
	case "apps/v1 Deployment":
		return read(r, d, func(d document, deployment *appsv1.Deployment) error {
			return r.declare(d, deployment, &deployment.Spec.Template, &Declared{Replicas: deployment.Spec.Replicas})
		})
	case "apps/v1 ReplicaSet":
		return read(r, d, func(d document, set *appsv1.ReplicaSet) error {
			return r.declare(d, set, &set.Spec.Template, &Declared{Replicas: set.Spec.Replicas})
		})
	case "apps/v1 StatefulSet":
		return read(r, d, r.addStatefulSet)
	case "apps/v1 DaemonSet":
		return read(r, d, r.addDaemonSet)
	case "batch/v1 Job":
		return read(r, d, r.addJob)
	case "stowage.dev/v1alpha1 Rollout":
		// A Rollout's own decoder forgives everything, so that one bad object cannot fail a list.
		type strict v1alpha1.Rollout
		if _, err := decode[strict](d); err != nil {
			return err
		}
		return read(r, d, r.addRollout)
	case "argoproj.io/v1alpha1 Rollout":
		r.notes.add(d.at(), "skipped a Rollout of Argo's, since only Stowage's are read; give its template as a Deployment")
		return nil
	case "stowage.dev/v1alpha1 GPUQuota":
		return read(r, d, r.addQuota)
	case "stowage.dev/v1alpha1 CPUProfile":
		return r.profiles.add(d)
	case "v1 Namespace":
		return readContext(r, d, coredefaults.SetObjectDefaults_Namespace)
	case "v1 Service":
		return readContext(r, d, coredefaults.SetObjectDefaults_Service)
	case "v1 PersistentVolume":
		return readContext(r, d, func(volume *corev1.PersistentVolume) {
			coredefaults.SetObjectDefaults_PersistentVolume(volume)
			if volume.Status.Phase == corev1.VolumePending {
				volume.Status.Phase = corev1.VolumeAvailable // as its controller would set at once
			}
		})
	case "v1 PersistentVolumeClaim":
		return readContext(r, d, coredefaults.SetObjectDefaults_PersistentVolumeClaim)
	case "storage.k8s.io/v1 StorageClass":
		return readContext(r, d, storagedefaults.SetObjectDefaults_StorageClass)
	}
	return r.skip(d)
}

var (
	builtInWorkloads = []string{"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"}
	ownKindsToSkip   = []string{"NodeInventory", "NodeGroup", "Installation", "HostedScheduler"}
)

// skip refuses a kind that no cluster has, since a workload may be meant.
func (r *manifestReader) skip(d document) error {
	kind := schema.FromAPIVersionAndKind(d.apiVersion, d.kind)
	// A custom resource's group has a dot.
	builtIn := scheme.Scheme.IsGroupRegistered(kind.Group) || !strings.Contains(kind.Group, ".")
	switch {
	case builtIn && slices.Contains(builtInWorkloads, d.kind):
		return d.at("apiVersion").errorf("%s has no kind %s; use v1 for Pod, batch/v1 for Job and apps/v1 for the rest", d.apiVersion, d.kind)
	case kind.Group == v1alpha1.GroupName && !slices.Contains(ownKindsToSkip, d.kind), builtIn && !scheme.Scheme.Recognizes(kind):
		return d.at("kind").errorf("%s has no kind %s; check the spelling of both", d.apiVersion, d.kind)
	}
	r.notes.add(d.at(), "skipped an object of kind "+d.kind)
	return nil
}

// object is a pointer to a Kubernetes object of type T.
type object[T any] interface {
	*T
	client.Object
}

// read decodes an object, checks its name and hands it on.
func read[T any, P object[T]](r *manifestReader, d document, add func(document, P) error) error {
	decoded, err := decode[T](d)
	if err != nil {
		return err
	}
	obj := P(decoded)
	switch any(obj).(type) {
	case *corev1.Namespace, *corev1.PersistentVolume, *storagev1.StorageClass, *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
		obj.SetNamespace("")
	default:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.namespace))
	}
	if obj.GetName() == "" {
		if obj.GetGenerateName() == "" {
			return d.at("metadata").errorf("the %s has no name", d.kind)
		}
		obj.SetName(obj.GetGenerateName() + strconv.Itoa(len(r.seen)))
	}
	// The volume plugins' caches compare versions.
	obj.SetResourceVersion(cmp.Or(obj.GetResourceVersion(), "1"))
	ref := refTo(d.kind, obj)
	if first, repeated := r.seen[ref]; repeated {
		return d.at("metadata", "name").errorf("%s %s is also at %s; each needs its own name", d.kind, ref.Name, first)
	}
	r.seen[ref] = d.at()
	for _, owner := range OwnersOf(obj) {
		r.owners[owner] = true
	}
	return add(d, obj)
}

func refTo(kind string, obj metav1.Object) Ref { return Ref{kind, obj.GetNamespace(), obj.GetName()} }

func readContext[T any, P object[T]](r *manifestReader, d document, setDefaults func(P)) error {
	return read(r, d, func(_ document, obj P) error {
		setDefaults(obj)
		r.context = append(r.context, obj)
		return nil
	})
}
