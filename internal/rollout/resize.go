package rollout

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/step"
)

// resizability remembers its answers, which a step asks for once for each pod.
func (p *pass) resizability() func(from, to string) bool {
	answers := map[[2]string]bool{}
	return func(from, to string) bool {
		answer, known := answers[[2]string{from, to}]
		if !known {
			a, b := p.history.Named(from), p.history.Named(to)
			answer = a != nil && b != nil && resizable(a.Template, b.Template)
			answers[[2]string{from, to}] = answer
		}
		return answer
	}
}

// resizable reports whether resizing a pod of one template gives a pod of the other, without a restart.
func resizable(from, to *corev1.PodTemplateSpec) bool {
	resized, wanted := asPod(from), asPod(to)
	setSizes(&resized.Spec, &wanted.Spec)
	return equality.Semantic.DeepEqual(resized, wanted) && !placedByRevision(&wanted.Spec)
}

// placedByRevision reports whether a pod's selectors take in its revision as it is created. They cannot follow it to the next.
func placedByRevision(spec *corev1.PodSpec) bool {
	var keys []string
	note := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range required {
			keys = slices.Concat(keys, term.MatchLabelKeys, term.MismatchLabelKeys)
		}
		for _, weighted := range preferred {
			keys = slices.Concat(keys, weighted.PodAffinityTerm.MatchLabelKeys, weighted.PodAffinityTerm.MismatchLabelKeys)
		}
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		note(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		note(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.Contains(keys, appsv1.DefaultDeploymentUniqueLabelKey) || slices.Contains(keys, v1alpha1.LabelRevision)
}

// asPod fills in the requests that limits imply.
func asPod(template *corev1.PodTemplateSpec) *corev1.Pod {
	canonical := revision.Canonical(template)
	pod := &corev1.Pod{ObjectMeta: canonical.ObjectMeta, Spec: canonical.Spec}
	coredefaults.SetDefaults_Pod(pod)
	return pod
}

// setSizes copies the CPU and memory that a running container can be given. It removes none: a pod cannot shed a limit.
func setSizes(spec, wanted *corev1.PodSpec) {
	for c := range lasting(spec) {
		for model := range lasting(wanted) {
			if model.Name != c.Name {
				continue
			}
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
				if revision.CheckLiveResize(c, name) == nil {
					copyAmount(&c.Resources.Requests, model.Resources.Requests, name)
					copyAmount(&c.Resources.Limits, model.Resources.Limits, name)
				}
			}
		}
	}
}

func copyAmount(to *corev1.ResourceList, from corev1.ResourceList, name corev1.ResourceName) {
	if amount, ok := from[name]; ok {
		if *to == nil {
			*to = corev1.ResourceList{}
		}
		(*to)[name] = amount
	}
}

// lasting yields the containers that run for as long as the pod.
func lasting(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for c, kind := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
			if (kind == podutil.Containers || podutil.IsRestartableInitContainer(c)) && !yield(c) {
				return
			}
		}
	}
}

// resizeOf reads from a pod how its resize stands.
func (p *pass) resizeOf(pod *corev1.Pod) *step.Resize {
	resize := &step.Resize{To: pod.Annotations[v1alpha1.AnnotationResizingTo]}
	if resize.To == "" {
		return nil
	}
	if to := p.history.Named(resize.To); to == nil || !equality.Semantic.DeepEqual(withSizes(pod, to).Spec, pod.Spec) {
		resize.Unsent, resize.Refusal = true, pod.Annotations[v1alpha1.AnnotationResizeRefused]
		return resize
	}
	// A condition from before the last change to the spec says nothing about it.
	current := func(kind corev1.PodConditionType) *corev1.PodCondition {
		_, condition := podutil.GetPodCondition(&pod.Status, kind)
		if condition == nil || condition.ObservedGeneration != 0 && condition.ObservedGeneration < pod.Generation {
			return nil
		}
		return condition
	}
	pending, inProgress := current(corev1.PodResizePending), current(corev1.PodResizeInProgress)
	switch {
	case pending != nil:
		resize.Refusal = fmt.Sprintf("%s on node %s: %s", pending.Reason, pod.Spec.NodeName, pending.Message)
	case inProgress != nil && inProgress.Reason == corev1.PodReasonError:
		resize.Refusal = fmt.Sprintf("node %s failed to resize it: %s", pod.Spec.NodeName, inProgress.Message)
	default:
		resize.Done = inProgress == nil && hasItsSizes(pod)
	}
	return resize
}

// hasItsSizes reports whether the kubelet has given each container what the spec asks for.
func hasItsSizes(pod *corev1.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for c := range lasting(&pod.Spec) {
		status, _ := podutil.GetContainerStatus(statuses, c.Name)
		if status.Resources == nil {
			return false
		}
		for _, lists := range [][2]corev1.ResourceList{{c.Resources.Requests, status.Resources.Requests}, {c.Resources.Limits, status.Resources.Limits}} {
			asked, given := lists[0], lists[1]
			if !asked.Memory().Equal(*given.Memory()) || !asked.Cpu().Equal(*given.Cpu()) && max(asked.Cpu().MilliValue(), given.Cpu().MilliValue()) > leastMilliCPU {
				return false
			}
		}
	}
	return true
}

// leastMilliCPU is what the kernel rounds a smaller limit up to.
const leastMilliCPU = 10

func withSizes(pod *corev1.Pod, of *revision.Revision) *corev1.Pod {
	resized := pod.DeepCopy()
	setSizes(&resized.Spec, &asPod(of.Template).Spec)
	return resized
}

// resize marks the pod before it changes it, so that no pod is ever of one revision by its label and another by its size.
func (p *pass) resize(ctx context.Context, seen *step.Pod) error {
	pod, target := p.pods[seen.UID], p.history.Named(p.rollout.Status.Target())
	if pod.Annotations[v1alpha1.AnnotationResizingTo] != target.Name {
		if err := p.editPod(ctx, seen, func(pod *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationResizingTo, target.Name)
			delete(pod.Annotations, v1alpha1.AnnotationResizeRefused)
		}); err != nil {
			return err
		}
	}
	err := p.SubResource("resize").Patch(ctx, withSizes(pod, target), client.StrategicMergeFrom(pod))
	if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) {
		return client.IgnoreNotFound(err)
	}
	return p.editPod(ctx, seen, func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationResizeRefused, fmt.Sprintf("%.500s", err.Error()))
	})
}

func (p *pass) relabel(ctx context.Context, seen *step.Pod) error {
	return p.editPod(ctx, seen, func(pod *corev1.Pod) {
		for _, key := range []string{v1alpha1.LabelRevision, appsv1.DefaultDeploymentUniqueLabelKey} {
			pod.Labels[key] = p.podOf(seen.Resize.To).Labels[key]
		}
		pod.Annotations[v1alpha1.AnnotationResizedAt] = p.now.UTC().Format(time.RFC3339Nano)
		delete(pod.Annotations, v1alpha1.AnnotationResizingTo)
		delete(pod.Annotations, v1alpha1.AnnotationResizeRefused)
	})
}
