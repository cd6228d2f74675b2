package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/verb"
)

func newRolloutPause() *cobra.Command {
	return plainVerb(verb.Pause, "paused", &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop the update under way, or the next one",
		Long: `Sets spec.paused. The update stops once the pods in flight are replaced.
Scaling, cancelling and the replacement of lost pods go on.`,
		Example: `  stowage rollout pause asr`,
	})
}

func newRolloutResume() *cobra.Command {
	return plainVerb(verb.Resume, "resumed", &cobra.Command{
		Use:   "resume NAME",
		Short: "Go on after a pause, a manual step or a passed deadline",
		Long: `Lifts whatever halts the update. A manual update takes one step for each resume,
and resumes cannot be saved up. A deadline that has passed starts afresh.`,
		Example: `  stowage rollout resume asr`,
	})
}

func newRolloutCancel() *cobra.Command {
	return plainVerb(verb.Cancel, "cancelled", &cobra.Command{
		Use:   "cancel NAME",
		Short: "Send the update under way back to the previous revision",
		Long: `Brings the pods back to the last revision that was rolled out in full, within
the strategy's budgets. The spec stays as it is, so applying the same manifest
again does not restart the update; a new template does, and so does retry.`,
		Example: `  stowage rollout cancel asr`,
	})
}

func newRolloutRetry() *cobra.Command {
	return plainVerb(verb.Retry, "retried", &cobra.Command{
		Use:   "retry NAME",
		Short: "Start again an update that was cancelled or rolled back",
		Long: `Takes back a cancel or an automatic rollback, so that the pods are brought to
the spec's template after all. The spec stays as it is.`,
		Example: `  stowage rollout retry asr`,
	})
}

func plainVerb(do verb.Verb, done string, cmd *cobra.Command) *cobra.Command {
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		rollout, err := call.apply(ctx, cmd.Name(), do)
		if err != nil {
			return err
		}
		return call.report(rollout, done)
	})
}

func (c *rolloutCall) apply(ctx context.Context, name string, do verb.Verb) (*v1alpha1.Rollout, error) {
	rollout, err := verb.Apply(ctx, c.client, c.key, do)
	if _, refused := errors.AsType[verb.Refusal](err); refused {
		err = fmt.Errorf("cannot %s Rollout %s: %w", name, c.key.Name, err)
	}
	return rollout, err
}

func newRolloutUndo() *cobra.Command {
	var number uint32
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Put an earlier revision's template back into the spec",
		Long: `Starts an update to an earlier revision, which then gets the next number.
This changes the spec, so a tool that applies it from Git will change it back;
cancel does not.`,
		Example: `  stowage rollout undo asr
  stowage rollout undo asr --to-revision 3`,
	}
	cmd.Flags().Uint32Var(&number, "to-revision", 0, "The revision's number in the history (default: the one before the spec's)")
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		// The history is read for each attempt, since the controller renumbers it.
		rollout, err := call.apply(ctx, "undo", func(r *v1alpha1.Rollout) error {
			history, err := revision.List(ctx, call.client, r)
			if err != nil {
				return err
			}
			return verb.Undo(history, int64(number))(r)
		})
		if err != nil {
			return err
		}
		if rollout.Spec.Paused {
			fmt.Fprintln(call.stderr, "It is paused, and its pods stay as they are until:", call.suggest("resume"))
		}
		return call.report(rollout, "rolled back")
	})
}

func newRolloutScale() *cobra.Command {
	var given string
	var replicas int32
	cmd := &cobra.Command{
		Use:   "scale NAME --replicas N",
		Short: "Set the number of pods, also during an update",
		Long: `Sets spec.replicas, and does not wait for the pods. A HorizontalPodAutoscaler
or a tool that applies the spec from Git will set it again.`,
		Example: `  stowage rollout scale asr --replicas 5
  stowage rollout scale asr 5`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch flagged := cmd.Flags().Changed("replicas"); {
			case len(args) == 2 && !flagged:
				given = args[1]
			case len(args) != 1 || !flagged:
				return errors.New("name one Rollout and one number of pods, as NAME --replicas N or NAME N")
			}
			n, err := strconv.ParseUint(given, 10, 32)
			if err != nil || n > v1alpha1.MaxReplicas {
				return fmt.Errorf("the number of pods is %q; it must be from 0 to %d", given, v1alpha1.MaxReplicas)
			}
			replicas = int32(n)
			return nil
		},
	}
	cmd.Flags().StringVar(&given, "replicas", "", "The `number` of pods")
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		rollout, err := call.apply(ctx, "scale", verb.Scale(replicas))
		if err != nil {
			return err
		}
		return call.report(rollout, "scaled")
	})
}
