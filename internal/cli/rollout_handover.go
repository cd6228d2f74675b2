package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/adoption"
)

// This file has what adopt and release have in common.

func checkWorkloadName(workload v1alpha1.Workload) error {
	if len(validation.IsDNS1123Subdomain(workload.Name)) > 0 {
		return fmt.Errorf("%q cannot be a %s's name, which has lower-case letters, digits, '-' and '.'", workload.Name, workload.Kind)
	}
	return nil
}

func asArgument(workload v1alpha1.Workload) string {
	return strings.ToLower(string(workload.Kind)) + "/" + workload.Name
}

// awaitHandover shows progress until the Rollout is done or gone, or the controller answers with an [adoption.Refusal].
func (c *rolloutCall) awaitHandover(ctx context.Context, rollout *v1alpha1.Rollout, limit timeLimit, done func(*v1alpha1.Rollout) bool) (*v1alpha1.Rollout, error) {
	ctx, cancel := limit.on(ctx)
	defer cancel()
	shown := ""
	for now, err := range follow(ctx, c.client, rollout, c.noteLoss) {
		if err != nil {
			return nil, fmt.Errorf("%w; the controller goes on, and this command can be run again", err)
		} else if now == nil || done(now) {
			return now, nil
		}
		progress := "Waiting for the controller"
		switch ready := meta.FindStatusCondition(now.Status.Conditions, v1alpha1.ConditionReady); {
		case ready == nil:
		case slices.Contains([]string{v1alpha1.ReasonCannotAdopt, v1alpha1.ReasonCannotRelease}, ready.Reason):
			return now, adoption.RefusalIn(ready.Message)
		case slices.Contains([]string{v1alpha1.ReasonAdopting, v1alpha1.ReasonReleasing}, ready.Reason):
			progress = ready.Message
		}
		if progress != shown {
			fmt.Fprintln(c.stderr, printable(progress))
			shown = progress
		}
	}
	return nil, nil
}

// warnOfAutoscalers reports whether any has the old target. Someone who may not list them gets no warning.
func (c *rolloutCall) warnOfAutoscalers(ctx context.Context, old, target autoscalingv2.CrossVersionObjectReference) (found bool) {
	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if c.client.List(ctx, &autoscalers, client.InNamespace(c.key.Namespace)) != nil {
		return false
	}
	for _, autoscaler := range autoscalers.Items {
		if has := autoscaler.Spec.ScaleTargetRef; has.Kind == old.Kind && has.Name == old.Name {
			fmt.Fprintf(c.stderr, "Warning: HorizontalPodAutoscaler %s scales %s %s. Set its scaleTargetRef to {apiVersion: %s, kind: %s, name: %s}.\n",
				printable(autoscaler.Name), old.Kind, old.Name, target.APIVersion, target.Kind, target.Name)
			found = true
		}
	}
	return found
}

func (c *rolloutCall) asScaleTarget() autoscalingv2.CrossVersionObjectReference {
	return autoscalingv2.CrossVersionObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: rolloutKind.Kind, Name: c.key.Name}
}

func scaleTarget(workload v1alpha1.Workload) autoscalingv2.CrossVersionObjectReference {
	return autoscalingv2.CrossVersionObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: string(workload.Kind), Name: workload.Name}
}
