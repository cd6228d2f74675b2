package input

import (
	"cmp"
	"io"
	"slices"

	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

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

	profiles profiles
}

// ReadManifests reads one or more files, folders or standard input. An object that names no namespace gets the one given.
func ReadManifests(paths []string, stdin io.Reader, namespace string) (*Manifests, error) {
	r := newManifestReader(namespace)
	files, err := readFiles(paths, stdin, r.notes)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if openbPods.isTable(f) {
			return nil, f.at(1).errorf("this is a table, and not a manifest; `stowage simulate` reads a table of pods")
		}
		if err := eachDocument(f, r.addToApply); err != nil {
			return nil, err
		}
	}
	m := &Manifests{Workloads: r.topmost(), Context: r.context, Profiles: r.profiles.list, Notes: r.notes, profiles: r.profiles}
	if len(m.Workloads) == 0 {
		return nil, files[0].at(1).errorf("found no Pod, Rollout, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job that would run%s", m.Notes.indented())
	}
	if err := checkCounts(m.Workloads, MaxDeclaredPods); err != nil {
		return nil, err
	}
	for _, d := range m.Workloads {
		if d.Pod != nil {
			m.prepare(d)
		}
	}
	return m, nil
}

// ApplyProfiles gives the machines the pools of the manifests' CPUProfiles, as [Workload.ApplyProfiles] does.
func (m *Manifests) ApplyProfiles(machines []Machine) error {
	return m.profiles.reserve(machines, m.Notes)
}

// addToApply also reads what admission consults.
func (r *manifestReader) addToApply(d document) error {
	switch d.apiVersion + " " + d.kind {
	case "v1 LimitRange":
		return readContext(r, d, coredefaults.SetObjectDefaults_LimitRange)
	case "v1 ResourceQuota":
		return readContext(r, d, coredefaults.SetObjectDefaults_ResourceQuota)
	case "scheduling.k8s.io/v1 PriorityClass":
		return readContext(r, d, func(*schedulingv1.PriorityClass) {})
	case "node.k8s.io/v1 RuntimeClass":
		return readContext(r, d, func(*nodev1.RuntimeClass) {})
	}
	return r.add(d)
}

// topmost counts once the pods that several of the manifests stand for.
func (r *manifestReader) topmost() []*Declared {
	given, adopters := map[Ref]bool{}, map[Ref]*Declared{}
	for _, d := range r.declared {
		given[d.Ref], adopters[d.Adopts] = true, d
	}
	return slices.DeleteFunc(r.declared, func(d *Declared) bool {
		if adopter := adopters[d.Ref]; adopter != nil {
			adopter.Replicas, adopter.Pod = cmp.Or(adopter.Replicas, d.Replicas), cmp.Or(adopter.Pod, d.Pod)
			r.notes.add(d.From, "counted a workload as the Rollout that adopts it")
			return true
		}
		owned := slices.ContainsFunc(OwnersOf(d.object), func(owner Ref) bool { return given[owner] })
		if owned {
			r.notes.add(d.From, "counted a "+d.Kind+" as part of its controller")
		}
		return owned
	})
}

func (m *Manifests) prepare(d *Declared) {
	spec := &d.Pod.Spec
	if d.Pod.Status.Phase != "" {
		spec.NodeName = "" // it was exported, and that is the scheduler's choice
	}
	if len(spec.SchedulingGates) > 0 {
		m.Notes.add(d.From, "assumed that a pod's scheduling gates are lifted")
		spec.SchedulingGates = nil
	}
	makeNew(d.Pod)
}
