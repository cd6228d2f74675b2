package hosted

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

// outcome is what one reconcile has found and done.
type outcome struct {
	// unreachable is why the tenant does not answer, and refusal why the spec is not rolled out.
	unreachable, refusal *render.Refusal
	// scheduler has been applied for the tenant, unless there is a refusal.
	scheduler *render.Scheduler
	tenant    *v1alpha1.Tenant
	// deployment is nil if the HostedScheduler has none.
	deployment *appsv1.Deployment
}

func nextStatus(owner *v1alpha1.HostedScheduler, o outcome, now metav1.Time) v1alpha1.HostedSchedulerStatus {
	status := *owner.Status.DeepCopy()
	status.ObservedGeneration, status.Selector = owner.Generation, render.Selector(owner).String()
	if s := o.scheduler; o.refusal == nil {
		status.Profile, status.SchedulerNames, status.Lease, status.Notes, status.Tenant = s.Profile, s.Names, s.Lease.String(), s.Notes, o.tenant
	}
	pods := ptr.Deref(o.deployment, appsv1.Deployment{}).Status
	status.Replicas, status.ReadyReplicas, status.UpdatedReplicas = pods.Replicas, pods.ReadyReplicas, pods.UpdatedReplicas

	accepted := unless(o.refusal, v1alpha1.ReasonAccepted, "The Deployment is as the spec says")
	reachable := unless(o.unreachable, v1alpha1.ConditionReachable, "The tenant answers")
	available := fails("Unavailable", "No pod is ready")
	if pods.ReadyReplicas > 0 {
		available = holds(v1alpha1.ConditionAvailable, "A pod is ready")
	}
	var ready metav1.Condition
	switch {
	case o.refusal != nil:
		ready = accepted
	case o.unreachable != nil:
		ready = reachable
	default:
		ready = progressOf(o.deployment)
	}
	accepted.Type, reachable.Type, available.Type, ready.Type = v1alpha1.ConditionAccepted, v1alpha1.ConditionReachable, v1alpha1.ConditionAvailable, v1alpha1.ConditionReady
	for _, condition := range []metav1.Condition{accepted, reachable, available, ready} {
		condition.ObservedGeneration, condition.LastTransitionTime = owner.Generation, now
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

func progressOf(deployment *appsv1.Deployment) metav1.Condition {
	if deployment == nil || deployment.Status.ObservedGeneration < deployment.Generation {
		return fails(v1alpha1.ReasonProgressing, "The Deployment has just changed")
	}
	pods, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	count := fmt.Sprintf("Of %d pods wanted, %d exist, %d are up to date and %d are ready", wanted, pods.Replicas, pods.UpdatedReplicas, pods.ReadyReplicas)
	switch {
	case wanted == 0:
		return fails(v1alpha1.ReasonScaledToZero, "spec.replicas is 0")
	case hasOnlyNewPods(deployment) && pods.ReadyReplicas == wanted:
		return holds(v1alpha1.ReasonRunning, "Every pod is up to date and ready")
	}
	for _, c := range pods.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return fails(v1alpha1.ReasonPodsRefused, c.Message)
		}
	}
	for _, c := range pods.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return fails(v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf("%s; see `kubectl describe pods -l %s=%s`", count, v1alpha1.LabelHostedScheduler, deployment.Name))
		}
	}
	return fails(v1alpha1.ReasonProgressing, count)
}

// hasOnlyNewPods reports whether a rollout is over, so that no earlier revision can need its files again.
func hasOnlyNewPods(deployment *appsv1.Deployment) bool {
	pods := deployment.Status
	return pods.ObservedGeneration >= deployment.Generation && pods.UpdatedReplicas == pods.Replicas && pods.Replicas == ptr.Deref(deployment.Spec.Replicas, 1)
}

func holds(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// fails cuts the message to what an event can hold too.
func fails(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf("%.1000s", message)}
}

func unless(refusal *render.Refusal, reason, message string) metav1.Condition {
	if refusal != nil {
		return fails(refusal.Reason, refusal.Message)
	}
	return holds(reason, message)
}
