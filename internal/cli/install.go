package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/installation/step"
	"stowage.dev/stowage/internal/operator/target"
)

// lasting is how long a state that may pass by itself has to stand before it is the outcome.
const lasting = 10 * time.Second

type installCommand struct {
	cluster        clusterFlags
	release        releaseFlags
	printing       dryRunFlags
	takeOver, wait bool
	limit          timeLimit

	*narrator
	*site
}

func newInstall() *cobra.Command {
	var i installCommand
	cmd := &cobra.Command{
		Use:   "install [NAME]",
		Short: "Install or upgrade Stowage",
		Long: `Puts the operator and an Installation into the cluster, and waits until Stowage
runs. Nothing changes for any pod or node until one opts in. If the command is
interrupted or gives up waiting, the operator goes on.

Run it again to upgrade: settings that you do not give stay as they are. With
NAME or -f it can also upgrade the Installation of another cluster.`,
		Example: `  stowage install --registry registry.example/stowage
  stowage install -f installation.yaml
  stowage install --registry registry.example/stowage --dry-run -o yaml > stowage.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: installationNames.first,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := i.release.read(cmd, &i.cluster, args)
			if err != nil {
				return err
			}
			if printed, err := i.printing.run(cmd.OutOrStdout(), request.over(nil)); printed || err != nil {
				return err
			}
			ctx, cancel := i.limit.on(cmd.Context())
			defer cancel()
			i.narrator = newNarrator(cmd.ErrOrStderr())
			return i.run(ctx, request, cmd.OutOrStdout())
		},
	}
	i.cluster.add(cmd, installationNamespaceUsage)
	i.release.add(cmd)
	i.printing.add(cmd)
	cmd.Flags().BoolVar(&i.takeOver, "take-over", false, "Overwrite objects that have Stowage's names, and are not this Installation's")
	cmd.Flags().BoolVar(&i.wait, "wait", true, "Wait until Stowage runs. A new version of the operator is waited for in any case")
	i.limit.addFlag(cmd, time.Hour)
	return cmd
}

func (i *installCommand) run(ctx context.Context, request *installationRequest, stdout io.Writer) (err error) {
	if i.site, err = i.cluster.visit(ctx, request.key); err != nil {
		return err
	}
	wanted, release, err := i.resolve(request)
	if err != nil {
		return err
	}
	if wanted.DeletionTimestamp != nil {
		return fmt.Errorf("the Installation %s is being removed; finish that with `stowage uninstall`", i.key)
	}
	if wanted.Spec.KubeconfigSecret == nil {
		if err := i.installOperator(ctx, wanted, release); err != nil {
			return err
		}
	}
	stale, err := i.store(ctx, request)
	if err != nil {
		return err
	}
	if !i.wait {
		fmt.Fprintf(stdout, "The Installation %s asks for Stowage %s.\n", i.key, release.Version)
		return nil
	}
	if err := i.await(ctx, func(ctx context.Context) (bool, error) { return i.outcome(ctx, stale) }); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "Stowage %s is installed.\n", release.Version)
	if i.present == nil {
		fmt.Fprint(i.w, "\nNothing changes until a pod or a node opts in. Next:\n  stowage doctor\n  stowage node adopt NODE\n")
	}
	return nil
}

// installOperator first makes sure that nothing is in the way, of the operator or of what it will install.
func (i *installCommand) installOperator(ctx context.Context, wanted *v1alpha1.Installation, release *v1alpha1.Release) error {
	if name := i.helmRelease(); name != "" {
		return fmt.Errorf("this cluster's Stowage is the Helm release %s; change it with `helm upgrade`", name)
	}
	survey, err := i.Survey(ctx)
	if err != nil {
		return err
	}
	if conflict, err := i.Conflicts(ctx, survey, everything(i.Namespace, release)); err != nil {
		return err
	} else if conflict != "" && !i.takeOver {
		return fmt.Errorf("%s. Nothing was changed; delete that first, or give --take-over", conflict)
	}
	if release.Registry == "" && i.operator == nil {
		i.tell("Without --registry, the nodes must already have the images %s and %s",
			manifests.ControlProgram.Image("", release.Version), manifests.AgentProgram.Image("", release.Version))
	}
	if err := kube.Define(ctx, i.Client, manifests.OperatorDefinitions(), target.FieldOwner, time.Minute); err != nil {
		return err
	}
	if _, err := i.Sync(ctx, survey, []client.Object{manifests.Namespace(i.Namespace)}); err != nil {
		return err
	}
	// The answer has the defaults.
	checked := wanted.DeepCopy()
	if err := i.put(ctx, checked, true); err != nil {
		return err
	}
	if _, err := i.Sync(ctx, survey, manifests.OperatorObjects(i.Namespace, release)); err != nil {
		return err
	}
	if !i.wait && i.operator == nil {
		return nil
	}
	deadline := checked.Spec.Upgrade.ProgressDeadline.Duration
	patient, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("the operator has not started in %s", deadline))
	defer cancel()
	err = i.await(patient, i.operatorRuns)
	if err != nil && ctx.Err() == nil && i.operator != nil && imagesOf(i.operator).Version != "" {
		_, undone := i.Sync(ctx, nil, manifests.OperatorObjects(i.Namespace, imagesOf(i.operator)))
		return errors.Join(fmt.Errorf("%w. The operator is back at %s, and the Installation is unchanged", err, imagesOf(i.operator).Version), undone)
	}
	return err
}

func (i *installCommand) operatorRuns(ctx context.Context) (bool, error) {
	operator, pods := &appsv1.Deployment{}, &corev1.PodList{}
	if err := errors.Join(
		i.Get(ctx, client.ObjectKey{Namespace: i.Namespace, Name: string(manifests.Operator)}, operator),
		i.List(ctx, pods, client.InNamespace(i.Namespace), client.MatchingLabels{manifests.LabelName: string(manifests.Operator)}),
	); err != nil {
		return false, err
	}
	if s := operator.Status; s.ObservedGeneration >= operator.Generation && s.AvailableReplicas > 0 && s.UpdatedReplicas == s.Replicas {
		i.tell("The operator is running")
		return true, nil
	}
	i.tell("Waiting for the operator%s", step.Cause(operator, pods.Items))
	return false, nil
}

func (i *installCommand) put(ctx context.Context, installation *v1alpha1.Installation, dryRun bool) (err error) {
	writer := i.Client
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if installation.ResourceVersion == "" {
		err = writer.Create(ctx, installation)
	} else {
		err = writer.Patch(ctx, installation, client.MergeFrom(i.present))
	}
	if apierrors.IsInvalid(err) {
		return usagef("%w", err)
	} else if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no operator; run `stowage install` for this cluster first, or install the chart")
	}
	return err
}

// store writes the Installation, and returns the rollback that its status still shows, if any.
func (i *installCommand) store(ctx context.Context, request *installationRequest) (stale string, _ error) {
	wanted := request.over(i.present)
	if i.takeOver {
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, v1alpha1.AnnotationTakeOver, "true")
	}
	if failed := wanted.Status.RolledBack; failed != nil {
		stale = failed.ID
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, v1alpha1.AnnotationRetry, time.Now().UTC().Format(time.RFC3339Nano))
	}
	return stale, i.put(ctx, wanted, false)
}

func (i *installCommand) outcome(ctx context.Context, staleRollback string) (bool, error) {
	installation := &v1alpha1.Installation{}
	if err := i.Get(ctx, i.key, installation); apierrors.IsNotFound(err) {
		return false, verdict{fmt.Errorf("the Installation %s has been deleted", i.key)}
	} else if err != nil {
		return false, err
	}
	status := installation.Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || status.ObservedGeneration < installation.Generation ||
		status.Phase == v1alpha1.InstallationRolledBack && status.RolledBack != nil && status.RolledBack.ID == staleRollback {
		i.tell("Waiting for the operator to look at the Installation")
		return false, nil
	}
	i.tell("%s", ready.Message)
	stands := time.Since(i.since) > lasting
	switch {
	case status.Phase == v1alpha1.InstallationRunning, status.Phase == v1alpha1.InstallationDegraded && stands:
		return true, nil
	case slices.Contains([]v1alpha1.InstallationPhase{v1alpha1.InstallationRolledBack, v1alpha1.InstallationFailed, v1alpha1.InstallationSuspended}, status.Phase),
		stands && slices.Contains([]v1alpha1.InstallationPhase{v1alpha1.InstallationBlocked, v1alpha1.InstallationUnreachable, v1alpha1.InstallationInUse}, status.Phase):
		return false, verdict{fmt.Errorf("the Installation is %s: %s", status.Phase, ready.Message)}
	}
	return false, nil
}
