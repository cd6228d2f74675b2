package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/summary"
	"stowage.dev/stowage/internal/words"
)

func newRollout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Watch and steer a Rollout",
		Long: `A Rollout is named as NAME, rollout/NAME or sro/NAME. These commands act with
your own rights: the stock role view can look, and edit can steer.

A command that does not apply, such as cancel with no update under way, changes
nothing and exits with 1.`,
		Example: `  stowage rollout status asr --watch
  stowage rollout cancel asr -n speech`,
		Args: cobra.NoArgs,
		RunE: chooseSubcommand,
	}
	cmd.AddCommand(newRolloutStatus(), newRolloutHistory())
	cmd.AddCommand(newRolloutPause(), newRolloutResume(), newRolloutCancel(), newRolloutRetry())
	cmd.AddCommand(newRolloutUndo(), newRolloutScale(), newRolloutDelete())
	cmd.AddCommand(newRolloutAdopt(), newRolloutRelease())
	return cmd
}

// rolloutCall is one run of a command on the Rollout that its first argument names.
type rolloutCall struct {
	cluster        clusterFlags
	output         format
	client         client.WithWatch
	key            client.ObjectKey
	stdout, stderr io.Writer
}

// onRollout completes a command with the common flags, and has it run connected.
// Its Args, if it has any, are checked before that.
func onRollout(cmd *cobra.Command, run func(context.Context, *rolloutCall) error) *cobra.Command {
	call := &rolloutCall{}
	call.cluster.add(cmd, "The Rollout's namespace")
	call.output.addFlag(cmd)
	if cmd.Args == nil {
		cmd.Args = oneRollout
	}
	cmd.ValidArgsFunction = rolloutNames.first
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		call.stdout, call.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
		if call.key.Name, err = rolloutName(args[0]); err != nil {
			return err
		}
		if call.client, call.key.Namespace, err = call.cluster.connect(); err != nil {
			return err
		}
		switch err := run(cmd.Context(), call); {
		case meta.IsNoMatchError(err):
			return fmt.Errorf("this cluster has no Rollouts; check Stowage's installation with `stowage doctor`: %w", err)
		case apierrors.IsNotFound(err):
			return fmt.Errorf("there is no Rollout %q in namespace %s; name another with -n", call.key.Name, call.key.Namespace)
		default:
			return err
		}
	}
	return cmd
}

func oneRollout(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one Rollout, as NAME or rollout/NAME; got %s", words.Count(len(args), "argument"))
	}
	return nil
}

var rolloutKind = v1alpha1.GroupVersion.WithKind("Rollout")

// rolloutName takes NAME, or KIND/NAME as kubectl takes and prints it.
func rolloutName(argument string) (string, error) {
	kind, name, qualified := strings.Cut(argument, "/")
	if !qualified {
		name = argument
	} else if !slices.Contains([]string{"rollout", "rollouts", "sro"}, strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupName)) {
		return "", usagef("%q is not a Rollout; write NAME or rollout/NAME, and give the namespace with -n", argument)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", usagef("%q cannot be a Rollout's name, which has lower-case letters, digits, '-' and '.'", name)
	}
	return name, nil
}

func (c *rolloutCall) get(ctx context.Context) (*v1alpha1.Rollout, error) {
	rollout := &v1alpha1.Rollout{}
	return rollout, c.client.Get(ctx, c.key, rollout)
}

// print writes the Rollout as kubectl get would, or has asText write for people.
func (c *rolloutCall) print(rollout *v1alpha1.Rollout, asText func(io.Writer)) error {
	shown := *rollout
	shown.SetGroupVersionKind(rolloutKind)
	shown.ManagedFields = nil
	return c.output.print(c.stdout, &shown, asText)
}

// report says what was done to the Rollout, as kubectl does.
func (c *rolloutCall) report(rollout *v1alpha1.Rollout, done string) error {
	return c.print(rollout, func(w io.Writer) { fmt.Fprintf(w, "rollout.%s/%s %s\n", v1alpha1.GroupName, rollout.Name, done) })
}

// suggest returns a command line that reaches the Rollout as this one did.
func (c *rolloutCall) suggest(verb string) string {
	return summary.Command(verb, c.key.Name, c.cluster.given())
}
