package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/step"
)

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
