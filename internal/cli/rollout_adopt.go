package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/rollout/adoption"
	"stowage.dev/stowage/internal/words"
)

type adoptCommand struct {
	*rolloutCall
	workload v1alpha1.Workload
	dryRun   bool
	limit    timeLimit
}

func newRolloutAdopt() *cobra.Command {
	var a adoptCommand
	var from string
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Replace a Deployment or a ReplicaSet with a Rollout, without restarting a pod",
		Long: `NAME is a Deployment's, or is written deployment/NAME or replicaset/NAME. The
Rollout gets the same name, template and settings, and the workload is deleted.
If the command is interrupted the controller goes on; run it again to wait.

Stop a GitOps tool from applying the Deployment first, or it will come back.`,
		Example: `  stowage rollout adopt asr
  stowage rollout adopt speech --from deployment/asr
  stowage rollout adopt asr --dry-run -o yaml > rollout.yaml`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return fmt.Errorf("name one workload, as NAME, deployment/NAME or replicaset/NAME; got %s", words.Count(len(args), "argument"))
			}
			a.workload, err = parseWorkload(cmp.Or(from, args[0]))
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "The workload to adopt, if the Rollout is to have another name")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "Print the Rollout, and change nothing")
	a.limit.addFlag(cmd, 0)
	onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		a.rolloutCall = call
		return a.run(ctx)
	})

	// Unlike the other verbs, this one's argument may name a workload.
	runOnRollout := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if from == "" {
			args = []string{a.workload.Name}
		}
		return runOnRollout(cmd, args)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return workloadNames(typed).first(cmd, args, typed)
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("from", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return workloadNames(typed).each(cmd, nil, typed)
	}))
	return cmd
}

// parseWorkload takes NAME, or KIND/NAME as kubectl takes and prints it.
func parseWorkload(argument string) (v1alpha1.Workload, error) {
	workload := v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: argument}
	if kind, name, qualified := strings.Cut(argument, "/"); qualified {
		workload.Name = name
		switch strings.TrimSuffix(strings.ToLower(kind), "."+appsv1.GroupName) {
		case "deployment", "deployments", "deploy":
		case "replicaset", "replicasets", "rs":
			workload.Kind = v1alpha1.KindReplicaSet
		default:
			return workload, fmt.Errorf("%q cannot be adopted; write NAME, deployment/NAME or replicaset/NAME, and give the namespace with -n", argument)
		}
	}
	return workload, checkWorkloadName(workload)
}

func (a *adoptCommand) run(ctx context.Context) error {
	if a.dryRun {
		return a.printManifest(ctx)
	}
	rollout, err := a.get(ctx)
	isNew := apierrors.IsNotFound(err)
	if isNew {
		if rollout, err = a.describe(ctx); err == nil {
			err = a.client.Create(ctx, rollout)
		}
	}
	switch {
	case err != nil:
		return err
	case rollout.Spec.Adopt == nil || *rollout.Spec.Adopt != a.workload:
		return fmt.Errorf("there is a Rollout %s already, which does not adopt %s; choose another name: stowage rollout adopt NAME --from %s", rollout.Name, a.workload, asArgument(a.workload))
	}

	adopted := func(now *v1alpha1.Rollout) bool { return now.Status.Adoption != nil && now.Status.Adoption.Complete }
	now, err := a.awaitHandover(ctx, rollout, a.limit, adopted)
	_, refused := errors.AsType[adoption.Refusal](err)
	switch {
	// Left behind, it would adopt by surprise on the day that it can.
	case refused && isNew && now.Status.Adoption == nil && a.client.Delete(ctx, now, client.Preconditions{UID: &now.UID, ResourceVersion: &now.ResourceVersion}) == nil:
		return fmt.Errorf("nothing was changed, because %w", err)
	case refused:
		return fmt.Errorf("the Rollout is blocked, and keeps trying: %w", err)
	case err != nil:
		return err
	case now == nil:
		return errors.New("the Rollout was deleted before it had adopted the pods")
	}
	again := newWorkloadObject(a.workload.Kind)
	if a.client.Get(ctx, a.workloadKey(), again) == nil && again.GetDeletionTimestamp() == nil {
		return fmt.Errorf("a Rollout adopts only once, and %s has been created since; it has pods of its own, so stop whatever applies it, and delete it", a.workload)
	}
	a.warnOfAutoscalers(ctx, scaleTarget(a.workload), a.asScaleTarget())
	return a.print(now, func(w io.Writer) {
		fmt.Fprintf(w, "rollout.%s/%s adopted %s\n", v1alpha1.GroupName, now.Name, asArgument(a.workload))
	})
}

func (a *adoptCommand) printManifest(ctx context.Context) error {
	rollout, err := a.describe(ctx)
	if err != nil {
		return err
	}
	// A number in Git would be applied over the autoscaler's.
	if a.warnOfAutoscalers(ctx, scaleTarget(a.workload), a.asScaleTarget()) {
		rollout.Spec.Replicas = nil
	}
	manifest, err := kube.Manifest(rollout, a.client.Scheme())
	if err != nil {
		return err
	}
	if a.output == formatJSON {
		return a.output.print(a.stdout, manifest, nil)
	}
	return a.output.printManifests(a.stdout, []*unstructured.Unstructured{manifest})
}

// describe returns the Rollout that takes the workload's place.
func (a *adoptCommand) describe(ctx context.Context) (*v1alpha1.Rollout, error) {
	stored := newWorkloadObject(a.workload.Kind)
	if err := a.client.Get(ctx, a.workloadKey(), stored); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no %s in namespace %s; name another with -n", a.workload, a.key.Namespace)
	} else if err != nil {
		return nil, err
	}
	deployment, ok := stored.(*appsv1.Deployment)
	if !ok {
		return adoption.ForReplicaSet(a.key.Name, stored.(*appsv1.ReplicaSet)), nil
	}
	if deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		fmt.Fprintln(a.stderr, "Warning: the strategy Recreate becomes the order DeleteFirst, under which a new pod may start while other old ones are still stopping.")
	}
	return adoption.ForDeployment(a.key.Name, deployment), nil
}

func (a *adoptCommand) workloadKey() client.ObjectKey {
	return client.ObjectKey{Namespace: a.key.Namespace, Name: a.workload.Name}
}

func newWorkloadObject(kind v1alpha1.WorkloadKind) client.Object {
	if kind == v1alpha1.KindReplicaSet {
		return &appsv1.ReplicaSet{}
	}
	return &appsv1.Deployment{}
}
