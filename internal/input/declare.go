package input

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

func (r *manifestReader) addPod(d document, pod *corev1.Pod) error {
	if request.Finished(pod) {
		r.notes.add(d.at(), "skipped a pod that has finished")
		return nil
	}
	r.declared = append(r.declared, lonePod(d.at(), pod))
	return checkPod(d, pod, "spec")
}

func lonePod(at Position, pod *corev1.Pod) *Declared {
	return &Declared{Ref: refTo(podKind, pod), From: at, Pod: pod, Replicas: new(int32(1)), object: pod, countField: "the number of pods", countAt: at}
}

func (r *manifestReader) addStatefulSet(d document, set *appsv1.StatefulSet) error {
	return r.declare(d, set, &set.Spec.Template, &Declared{
		Replicas: set.Spec.Replicas, Claims: set.Spec.VolumeClaimTemplates,
		firstOrdinal: int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
	})
}

func (r *manifestReader) addDaemonSet(d document, set *appsv1.DaemonSet) error {
	daemonutil.AddOrUpdateDaemonPodTolerations(&set.Spec.Template.Spec)
	return r.declare(d, set, &set.Spec.Template, &Declared{})
}

// addJob declares the pods that run at one time.
func (r *manifestReader) addJob(d document, job *batchv1.Job) error {
	if ptr.Deref(job.Spec.Suspend, false) || jobutil.IsJobFinished(job) {
		r.notes.add(d.at(), "skipped a Job that is suspended or has finished")
		return nil
	}
	// A Job's pods keep apart, or together, by the labels that the API server gives them.
	template := &job.Spec.Template
	template.Labels = labels.Merge(template.Labels, labels.Set{batchv1.JobNameLabel: job.Name, "job-name": job.Name})
	declared := &Declared{Replicas: cmp.Or(job.Spec.Parallelism, new(int32(1))), countField: "parallelism"}
	if completions := job.Spec.Completions; completions != nil && *completions < *declared.Replicas {
		declared.Replicas, declared.countField = completions, "completions"
	}
	return r.declare(d, job, template, declared)
}

func (r *manifestReader) addRollout(d document, rollout *v1alpha1.Rollout) error {
	spec := &rollout.Spec
	declared := &Declared{Replicas: spec.Replicas}
	if spec.Adopt != nil {
		declared.Adopts = Ref{string(cmp.Or(spec.Adopt.Kind, v1alpha1.KindDeployment)), rollout.Namespace, spec.Adopt.Name}
	} else if spec.Template == nil {
		return d.at("spec").errorf("the Rollout has no template; give one, or adopt a Deployment that has one")
	}
	return r.declare(d, rollout, spec.Template, declared)
}

// declare completes what its caller has declared, and checks the template, which may be nil.
func (r *manifestReader) declare(d document, of client.Object, template *corev1.PodTemplateSpec, declared *Declared) error {
	declared.Ref, declared.From, declared.object = refTo(d.kind, of), d.at(), of
	declared.countField = cmp.Or(declared.countField, "replicas")
	declared.countAt = d.at("spec", declared.countField)
	r.declared = append(r.declared, declared)
	if template == nil {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = of.GetNamespace()
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(of, schema.FromAPIVersionAndKind(d.apiVersion, d.kind))}
	declared.Pod = pod
	return checkPod(d, pod, "spec", "template", "spec")
}

// checkCounts refuses too many pods before any is made.
func checkCounts(declared []*Declared, most int) error {
	total := 0
	for _, d := range declared {
		count := int(ptr.Deref(d.Replicas, 0))
		if total += count; count < 0 || total > most {
			return d.countAt.errorf("%s is %d; it cannot be negative, and there can be %d pods in all", d.countField, count, most)
		}
	}
	return nil
}
