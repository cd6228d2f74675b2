package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/summary"
)

func newRolloutStatus() *cobra.Command {
	var watch bool
	var limit timeLimit
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show how far a Rollout has come, and what it waits for",
		Long: `Shows the phase, the pods of each revision, and the way on. With -o json or yaml
it prints the Rollout itself. Without --watch it exits with 0 in every phase.

--watch redraws the view on a terminal, and prints a line for each change
elsewhere. It keeps watching a Rollout that a person has paused, or that waits
between manual steps, and outlasts a lost connection. It exits with

  0  once the Rollout is Running with all its pods available, also after a cancel
  1  if it is Blocked or Failed, passes its deadline, is rolled back or is
     deleted, or if --timeout runs out`,
		Example: `  kubectl apply -f asr.yaml && stowage rollout status asr --watch --timeout 15m`,
		Args: cobra.MatchAll(oneRollout, func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("timeout") && !watch {
				return errors.New("--timeout is for --watch; add that, or leave it out")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Follow the Rollout until it is done or stalled")
	limit.addFlag(cmd, 0)
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		ctx, cancel := limit.on(ctx)
		defer cancel()
		rollout, err := call.get(ctx)
		switch {
		case err != nil:
			return cmp.Or(context.Cause(ctx), err)
		case watch:
			return call.watch(ctx, rollout)
		}
		return call.print(rollout, func(w io.Writer) { call.view(rollout).print(w, styleFor(call.stdout, call.output), 0) })
	})
}

func (c *rolloutCall) watch(ctx context.Context, rollout *v1alpha1.Rollout) error {
	display := c.display()
	defer display.finish()
	lost := func(err error) {
		display.finish()
		c.noteLoss(err)
	}
	for now, err := range follow(ctx, c.client, rollout, lost) {
		if now == nil {
			return cmp.Or(err, errors.New("the Rollout was deleted"))
		}
		if err := display.show(now); err != nil {
			return err
		}
		if over, err := outcomeOf(now); over {
			return err
		}
	}
	return nil
}

// outcomeOf says whether watching is over, and with what failure.
func outcomeOf(r *v1alpha1.Rollout) (over bool, _ error) {
	status := &r.Status
	switch {
	case r.DeletionTimestamp != nil:
		return true, errors.New("the Rollout is being deleted")
	case summary.IsBehind(r):
		return false, nil
	case status.Phase == v1alpha1.PhaseBlocked, status.Phase == v1alpha1.PhaseFailed, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled):
		return true, fmt.Errorf("the Rollout is %s (%s): %s", status.Phase, summary.Reason(status), printable(status.Message))
	case status.Phase != v1alpha1.PhaseRunning:
		return false, nil
	case status.Cancelled(): // it will not be Ready, since its pods are not of the spec's template
		missing := summary.Desired(r) - status.Replicas
		finished := missing > 0 && r.Spec.Restart.Policy != corev1.RestartPolicyAlways && status.Progress.Available >= summary.Desired(r)
		return status.AvailableReplicas == status.Replicas && (missing == 0 || finished), nil
	}
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), nil
}
