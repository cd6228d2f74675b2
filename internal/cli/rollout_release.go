package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/adoption"
	"stowage.dev/stowage/internal/rollout/verb"
)

func newRolloutRelease() *cobra.Command {
	var to string
	var limit timeLimit
	cmd := &cobra.Command{
		Use:   "release NAME",
		Short: "Replace a Rollout with a Deployment, without restarting a pod",
		Long: `The Deployment gets the Rollout's name, template and settings, and the Rollout
is deleted with its history. No update may be under way. If the command is
interrupted the controller goes on; run it again to wait.

Stop a GitOps tool from applying the Rollout first, or it will come back.`,
		Example: `  stowage rollout release asr
  stowage rollout release speech --to asr`,
		Args: cobra.MatchAll(oneRollout, func(*cobra.Command, []string) error {
			if to == "" {
				return nil
			}
			return checkWorkloadName(v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: to})
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "The Deployment's name (default: the Rollout's)")
	limit.addFlag(cmd, 0)
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error { return call.release(ctx, to, limit) })
}

func (c *rolloutCall) release(ctx context.Context, to string, limit timeLimit) error {
	rollout, err := verb.Apply(ctx, c.client, c.key, func(r *v1alpha1.Rollout) error {
		asked := r.Annotations[v1alpha1.AnnotationRelease]
		if asked != "" && to != "" && asked != to {
			return verb.Refusal(fmt.Sprintf("it is being released to %q already; remove its annotation %s to withdraw that", asked, v1alpha1.AnnotationRelease))
		} else if asked == "" && adoption.Releasing(r) {
			return verb.ErrNotObserved // the status still has the answer to an earlier request
		}
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.AnnotationRelease, cmp.Or(asked, to, r.Name))
		return nil
	})
	heir := v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: cmp.Or(rollout.Annotations[v1alpha1.AnnotationRelease], to, c.key.Name)}
	exists := func() error {
		return c.client.Get(ctx, client.ObjectKey{Namespace: c.key.Namespace, Name: heir.Name}, &appsv1.Deployment{})
	}
	if apierrors.IsNotFound(err) && exists() == nil {
		return fmt.Errorf("there is no Rollout %q in namespace %s, but there is a %s; it may have been released already", c.key.Name, c.key.Namespace, heir)
	} else if err != nil {
		return err
	}

	withdrawn := func(now *v1alpha1.Rollout) bool { return now.Annotations[v1alpha1.AnnotationRelease] != heir.Name }
	now, err := c.awaitHandover(ctx, rollout, limit, withdrawn)
	if _, refused := errors.AsType[adoption.Refusal](err); refused {
		// While the request stands, the Rollout does not even replace a lost pod.
		if _, failure := verb.Apply(ctx, c.client, c.key, withdrawRelease); failure != nil {
			return fmt.Errorf("%w; remove the annotation %s, which this command could not: %w", err, v1alpha1.AnnotationRelease, failure)
		}
		return fmt.Errorf("the Rollout keeps its pods, because %w", err)
	}
	switch {
	case err != nil:
		return err
	case now != nil:
		return errors.New("someone else has withdrawn or changed the release")
	case apierrors.IsNotFound(exists()):
		return fmt.Errorf("the Rollout was deleted, and there is no %s", heir)
	}
	c.warnOfAutoscalers(ctx, c.asScaleTarget(), scaleTarget(heir))
	return c.report(rollout, "released to "+asArgument(heir))
}

func withdrawRelease(r *v1alpha1.Rollout) error {
	delete(r.Annotations, v1alpha1.AnnotationRelease)
	return nil
}
