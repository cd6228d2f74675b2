package input

import (
	"cmp"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// MaxDeclaredPods is all that a large cluster holds.
const MaxDeclaredPods = 150_000

// Manifests is what someone means to apply to a cluster. Unlike a [Workload] it
// is not expanded into pods, since those depend on what the cluster has.
type Manifests struct {
	// Workloads are in file order. Of an export, only the topmost controllers are here.
	Workloads []*Declared
	// Context is the other objects that bear on admission or scheduling.
	Context  []runtime.Object
	Profiles []v1alpha1.CPUProfile
	// Notes says what was skipped or assumed.
	Notes Notes

	// rest reads all that is not a workload.
	rest *Workload
	pods int
}

// ReadManifests reads one or more files, folders or standard input. An object that names no namespace gets the one given.
func ReadManifests(paths []string, stdin io.Reader, namespace string) (*Manifests, error) {
	var files []file
	for _, path := range paths {
		more, err := readFiles(path, stdin)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	notes := Notes{}
	m := &Manifests{Notes: notes, rest: &Workload{Notes: notes, seen: map[objectKey]Position{}, owners: map[objectKey]bool{}}}
	for _, f := range files {
		if openbPods.isTable(f) {
			return nil, f.at(1).errorf("this is a table, and not a manifest; `stowage simulate` reads a table of pods")
		}
		if err := eachDocument(f, func(d document) error { return m.add(manifest{d, namespace}) }); err != nil {
			return nil, err
		}
	}
	m.Context, m.Profiles = m.rest.Context, m.rest.profiles.list
	m.dropOwned()
	if len(m.Workloads) == 0 {
		return nil, files[0].at(1).errorf("found no Pod, Rollout, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job that would run%s", skipped(notes))
	}
	return m, nil
}

func skipped(notes Notes) (text string) {
	for _, line := range notes.Lines() {
		text += "\n\t" + line
	}
	return text
}

// ApplyProfiles gives the machines the pools of the manifests' CPUProfiles, as [Workload.ApplyProfiles] does.
func (m *Manifests) ApplyProfiles(machines []Machine) error { return m.rest.ApplyProfiles(machines) }

func (m *Manifests) add(d manifest) error {
	switch w := m.rest; d.apiVersion + " " + d.kind {
	case "v1 Pod":
		return read(w, d, m.addPod)
	case "apps/v1 Deployment":
		return read(w, d, func(d document, deployment *appsv1.Deployment) error {
			return m.declare(d, deployment, &deployment.Spec.Template, "replicas", &Declared{Replicas: deployment.Spec.Replicas})
		})
	case "apps/v1 ReplicaSet":
		return read(w, d, func(d document, set *appsv1.ReplicaSet) error {
			return m.declare(d, set, &set.Spec.Template, "replicas", &Declared{Replicas: set.Spec.Replicas})
		})
	case "apps/v1 StatefulSet":
		return read(w, d, m.addStatefulSet)
	case "apps/v1 DaemonSet":
		return read(w, d, func(d document, set *appsv1.DaemonSet) error {
			daemonutil.AddOrUpdateDaemonPodTolerations(&set.Spec.Template.Spec)
			return m.declare(d, set, &set.Spec.Template, "", &Declared{})
		})
	case "batch/v1 Job":
		return read(w, d, m.addJob)
	case "stowage.dev/v1alpha1 Rollout":
		return readRollout(w, d, m.addRollout)
	case "argoproj.io/v1alpha1 Rollout":
		m.Notes.add(d.at(), "skipped a Rollout of Argo's, since only Stowage's are planned; give its template as a Deployment")
		return nil
	case "v1 LimitRange":
		return readContext(w, d, coredefaults.SetObjectDefaults_LimitRange)
	case "v1 ResourceQuota":
		return readContext(w, d, coredefaults.SetObjectDefaults_ResourceQuota)
	case "scheduling.k8s.io/v1 PriorityClass":
		return readContext(w, d, func(*schedulingv1.PriorityClass) {})
	case "node.k8s.io/v1 RuntimeClass":
		return readContext(w, d, func(*nodev1.RuntimeClass) {})
	}
	return m.rest.addManifest(d)
}

func (m *Manifests) addPod(d document, pod *corev1.Pod) error {
	if request.Finished(pod) {
		m.Notes.add(d.at(), "skipped a pod that has finished")
		return nil
	}
	if pod.Status.Phase != "" {
		pod.Spec.NodeName = "" // it was exported, and that is the scheduler's choice
	}
	if err := checkPod(d, pod, "spec"); err != nil {
		return err
	}
	m.keep(d, pod, &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, &Declared{Replicas: new(int32(1))})
	return nil
}

func (m *Manifests) addStatefulSet(d document, set *appsv1.StatefulSet) error {
	return m.declare(d, set, &set.Spec.Template, "replicas", &Declared{
		Replicas: set.Spec.Replicas, Claims: set.Spec.VolumeClaimTemplates,
		firstOrdinal: int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
	})
}

func (m *Manifests) addJob(d document, job *batchv1.Job) error {
	if m.rest.skipsJob(d, job) {
		return nil
	}
	// A Job's pods keep apart, or together, by the labels that the API server gives them.
	template := &job.Spec.Template
	template.Labels = labels.Merge(template.Labels, labels.Set{batchv1.JobNameLabel: job.Name, "job-name": job.Name})
	field, pods := parallelism(job)
	return m.declare(d, job, template, field, &Declared{Replicas: pods})
}

func (m *Manifests) addRollout(d document, rollout *v1alpha1.Rollout) error {
	return m.declare(d, rollout, rollout.Spec.Template, "replicas", &Declared{Replicas: rollout.Spec.Replicas, Adopts: adopted(rollout)})
}

// declare checks a workload's template, which may be nil, and its number of pods, which is in that field of its spec.
func (m *Manifests) declare(d document, of metav1.Object, template *corev1.PodTemplateSpec, field string, declared *Declared) error {
	count := int(ptr.Deref(declared.Replicas, 0))
	if count < 0 || count > MaxDeclaredPods-m.pods {
		return d.at("spec", field).errorf("%s is %d; it cannot be negative, and there can be %d pods in all", field, count, MaxDeclaredPods)
	}
	if m.pods += count; template == nil {
		m.keep(d, of, nil, declared)
		return nil
	}
	pod, err := m.rest.podFrom(d, of, controllerRef(d, of), template)
	if err == nil {
		m.keep(d, of, pod, declared)
	}
	return err
}

func (m *Manifests) keep(d document, of metav1.Object, pod *corev1.Pod, declared *Declared) {
	declared.Ref, declared.From = Ref{d.kind, of.GetNamespace(), of.GetName()}, d.at()
	declared.Pod, declared.owners = pod, OwnersOf(of)
	if m.Workloads = append(m.Workloads, declared); pod == nil {
		return
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		m.Notes.add(d.at(), "assumed that a pod's scheduling gates are lifted")
	}
	pod.DeletionTimestamp, pod.Spec.SchedulingGates = nil, nil
	delete(pod.Annotations, v1alpha1.AnnotationGrant)
	coredefaults.SetObjectDefaults_Pod(pod)
}

// dropOwned counts once the pods that several of the manifests stand for.
func (m *Manifests) dropOwned() {
	given, adopters := map[Ref]bool{}, map[Ref]*Declared{}
	for _, w := range m.Workloads {
		given[w.Ref], adopters[w.Adopts] = true, w
	}
	m.Workloads = slices.DeleteFunc(m.Workloads, func(w *Declared) bool {
		if adopter := adopters[w.Ref]; adopter != nil {
			adopter.Replicas, adopter.Pod = cmp.Or(adopter.Replicas, w.Replicas), cmp.Or(adopter.Pod, w.Pod)
			m.Notes.add(w.From, "counted a workload as the Rollout that adopts it")
			return true
		}
		owned := slices.ContainsFunc(w.owners, func(owner Ref) bool { return given[owner] })
		if owned {
			m.Notes.add(w.From, "counted a "+w.Kind+" as part of its controller")
		}
		return owned
	})
}
