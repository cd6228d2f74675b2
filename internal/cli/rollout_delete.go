package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/verb"
)

func newRolloutDelete() *cobra.Command {
	var force, wait bool
	var limit timeLimit
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a Rollout and its pods",
		Long: `The pods get their grace period, and the Rollout stays until they have stopped.

With --force they are removed from the API at once, also if an earlier delete is
still waiting for them. Their cards count as free from then on, although their
containers may run for a moment more, or for as long as their node is cut off.`,
		Example: `  stowage rollout delete asr
  stowage rollout delete asr --force`,
	}
	cmd.Flags().BoolVar(&force, "force", false, "Remove the pods at once, without their grace period")
	cmd.Flags().BoolVar(&wait, "wait", true, "Return only when the Rollout is gone")
	limit.addFlag(cmd, 0)
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		rollout, err := call.get(ctx)
		if err != nil {
			return err
		}
		remove := verb.Delete
		if force {
			remove = verb.ForceDelete
		}
		if err := remove(ctx, call.client, rollout); err != nil {
			return err
		}
		if wait {
			if err := call.awaitGone(ctx, rollout, limit); err != nil {
				return fmt.Errorf("the Rollout is being deleted, but is not gone yet: %w", err)
			}
		}
		return call.report(rollout, "deleted")
	})
}

func (c *rolloutCall) awaitGone(ctx context.Context, rollout *v1alpha1.Rollout, limit timeLimit) error {
	ctx, cancel := limit.on(ctx)
	defer cancel()
	told := false
	for now, err := range follow(ctx, c.client, rollout, c.noteLoss) {
		if now == nil {
			return err
		}
		if !told {
			fmt.Fprintln(c.stderr, "Waiting for its pods to stop; --force removes them at once.")
			told = true
		}
	}
	return nil
}
