package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/target"
	"stowage.dev/stowage/internal/words"
)

type uninstallCommand struct {
	cluster clusterFlags
	v1alpha1.RemovalPolicy
	limit timeLimit

	*narrator
	*site
}

func newUninstall() *cobra.Command {
	var u uninstallCommand
	cmd := &cobra.Command{
		Use:   "uninstall [NAME]",
		Short: "Remove Stowage",
		Long: `Lists the pods, Rollouts and nodes that depend on Stowage, and waits until they
are released; until then it changes nothing. Then it takes admission away, and
the rest after it. Definitions, your objects and the namespace stay.

The operator goes too, unless it still serves other clusters. With NAME, the
operator removes Stowage from the cluster of that Installation.`,
		Example: `  stowage uninstall
  stowage uninstall tenant-a -n tenants`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: installationNames.first,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, cancel := u.limit.on(cmd.Context())
			defer cancel()
			u.narrator = newNarrator(cmd.ErrOrStderr())
			if u.site, err = u.cluster.visit(ctx, installationKey(&u.cluster, args)); err != nil {
				return err
			}
			switch {
			case u.present == nil && len(args) > 0:
				return fmt.Errorf("there is no Installation %s; check the name, and -n", u.key)
			case u.present != nil && u.present.Spec.KubeconfigSecret != nil:
				return u.remote(ctx, cmd.OutOrStdout())
			}
			return u.local(ctx, cmd.OutOrStdout())
		},
	}
	u.cluster.add(cmd, installationNamespaceUsage)
	cmd.Flags().BoolVar(&u.Force, "force", false, "Do not wait for what depends on Stowage. Its containers keep running, and cannot restart")
	cmd.Flags().BoolVar(&u.DeleteData, "delete-data", false, "Also delete the definitions, and with them every Rollout and its pods, CPUProfile, GPUQuota and NodeGroup")
	u.limit.addFlag(cmd, 10*time.Minute)
	return cmd
}

// remote leaves the work to the operator, which may be the only one to reach that cluster.
func (u *uninstallCommand) remote(ctx context.Context, stdout io.Writer) error {
	if err := u.deleteInstallation(ctx, u.RemovalPolicy); err != nil {
		return err
	}
	lost := isLost(u.present)
	if err := u.await(ctx, func(ctx context.Context) (bool, error) {
		installation := &v1alpha1.Installation{}
		if err := u.Get(ctx, u.key, installation); err != nil {
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		}
		status := installation.Status
		if lost = isLost(installation); status.Dependents != nil {
			u.tellDependents(status.Dependents)
		} else if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && status.ObservedGeneration == installation.Generation {
			u.tell("%s", ready.Message)
		}
		return false, nil
	}); err != nil {
		return fmt.Errorf("%w\nThe operator goes on with the removal", err)
	}
	if lost {
		fmt.Fprintf(stdout, "The Installation %s is deleted. Its cluster could not be used, and keeps whatever it had.\n", u.key)
	} else {
		fmt.Fprintf(stdout, "The Installation %s is deleted, with all that it had installed.\n", u.key)
	}
	return nil
}

// isLost is for a cluster from which the operator can remove nothing.
func isLost(installation *v1alpha1.Installation) bool {
	ready := meta.FindStatusCondition(installation.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && slices.Contains([]string{v1alpha1.ReasonUnreachable, v1alpha1.ReasonBadKubeconfig, v1alpha1.ReasonRefused, v1alpha1.ReasonClusterTooOld}, ready.Reason)
}

func (u *uninstallCommand) tellDependents(dependents *v1alpha1.Dependents) {
	heading := "Waiting for these to be released; --force does not wait:"
	if u.Force {
		heading = "These still depend on Stowage:"
	}
	u.tell("%s", strings.Join(append([]string{heading}, target.DescribeDependents(dependents)...), "\n       "))
}

func (u *uninstallCommand) deleteInstallation(ctx context.Context, policy v1alpha1.RemovalPolicy) error {
	changed := u.present.DeepCopy()
	changed.Spec.Removal, changed.Spec.Suspend = policy, false
	if err := u.Patch(ctx, changed, client.MergeFrom(u.present)); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(u.Delete(ctx, changed))
}

// local does the work itself, so that it also ends an installation whose operator never started.
func (u *uninstallCommand) local(ctx context.Context, stdout io.Writer) error {
	if u.operator != nil && u.operator.Namespace != u.Namespace {
		return usagef("Stowage's operator is in the namespace %s; give -n %[1]s", u.operator.Namespace)
	}
	survey, err := u.Survey(ctx)
	if err != nil {
		return err
	}
	if others := slices.DeleteFunc(survey.Owners(), func(owner string) bool { return owner == u.Owner }); len(others) > 0 {
		return fmt.Errorf("this cluster's Stowage is kept by %s; uninstall that, or if it is gone, run `stowage install --take-over` first", target.DescribeOwner(others[0]))
	}
	if err := u.await(ctx, func(ctx context.Context) (bool, error) {
		dependents, err := u.Dependents(ctx)
		if dependents != nil {
			u.tellDependents(dependents)
		}
		return dependents == nil || u.Force, err
	}); err != nil {
		return fmt.Errorf("%w\nNothing was removed", err)
	}
	if u.present != nil {
		if err := u.deleteInstallation(ctx, v1alpha1.RemovalPolicy{Force: true, DeleteData: u.DeleteData}); err != nil {
			return err
		}
	}
	// The second sweep is for what an operator, still at its last repair, has put back.
	for _, look := range []func(context.Context) (bool, error){u.sweep, u.installationGone, u.sweep} {
		if err := u.await(ctx, look); err != nil {
			return err
		}
	}
	if err := u.removeOperator(ctx); err != nil {
		return err
	}
	if u.DeleteData {
		fmt.Fprintln(stdout, "Stowage is removed, with its definitions and their objects.")
	} else {
		fmt.Fprintln(stdout, "Stowage is removed. Its definitions and your objects stay; --delete-data deletes them.")
	}
	return nil
}

func (u *uninstallCommand) sweep(ctx context.Context) (bool, error) {
	removing, err := u.Remove(ctx, u.DeleteData)
	if removing != target.Removed {
		u.tell("Removing %s", removing)
	}
	return removing == target.Removed, err
}

// installationGone gives the operator a moment, and then takes the finalizer off for it.
func (u *uninstallCommand) installationGone(ctx context.Context) (bool, error) {
	installation := &v1alpha1.Installation{}
	if err := u.Get(ctx, u.key, installation); u.present == nil || kube.IsUnserved(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if u.tell("Deleting the Installation"); time.Since(u.since) < lasting/2 {
		return false, nil
	}
	before := installation.DeepCopy()
	controllerutil.RemoveFinalizer(installation, v1alpha1.FinalizerUninstall)
	return true, client.IgnoreNotFound(u.Patch(ctx, installation, kube.LockedPatch(before)))
}

func (u *uninstallCommand) removeOperator(ctx context.Context) error {
	if name := u.helmRelease(); name != "" {
		u.tell("The operator stays for `helm uninstall -n %s %s`", u.Namespace, name)
		return nil
	}
	for _, kind := range []string{"Installation", "HostedScheduler"} {
		served := kube.MetadataList(v1alpha1.GroupVersion.WithKind(kind))
		if err := u.List(ctx, served); err != nil && !kube.IsUnserved(err) {
			return err
		} else if len(served.Items) > 0 {
			u.tell("The operator stays, since it serves %s", words.Count(len(served.Items), kind))
			return nil
		}
	}
	u.tell("Removing the operator")
	var objects []client.Object
	if u.DeleteData {
		objects = manifests.OperatorDefinitions()
		if u.Namespace == manifests.DefaultNamespace { // any other may be in use for more
			objects = append(objects, manifests.Namespace(u.Namespace))
		}
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: string(manifests.Operator)}}
	return errors.Join(u.RemoveAll(ctx, append(objects, manifests.OperatorObjects(u.Namespace, &v1alpha1.Release{})...)), client.IgnoreNotFound(u.Delete(ctx, lease)))
}
