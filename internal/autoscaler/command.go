// Package autoscaler is `stowage-control autoscaler`. It watches the cluster,
// reads the cloud, and carries out what package step plans.
package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/cloud/magnum"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/placement"
)

// checkPatience bounds the look at the cloud that comes before the health endpoints.
const checkPatience = 20 * time.Second

// New returns the command.
func New() *cobra.Command {
	var o options
	var provider cloud.Provider
	cmd := &cobra.Command{
		Use:   "autoscaler",
		Short: "Add nodes for waiting pods and remove unneeded ones, on OpenStack Magnum",
		Long: `Buys the nodes that waiting pods need, card by card, and drains and removes those
whose pods fit elsewhere. It takes cluster-autoscaler's flags and cloud configuration.`,
		Example: "  stowage-control autoscaler --cloud-config=cloud.conf --cluster-name=prod --nodes=0:8:gpu --nodes=1:20:default-worker\n" +
			"  stowage-control autoscaler --cloud-config=clouds.yaml --cluster-name=prod --node-group-auto-discovery=magnum:role=worker --dry-run",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) (err error) {
			if err = o.complete(); err == nil {
				o.magnum.Dial = o.election.Dial // a size from before a takeover would remove servers that nobody has named
				provider, err = magnum.New(o.magnum)
			}
			return err
		}),
		RunE: func(*cobra.Command, []string) error { return o.run(signals.SetupSignalHandler(), provider) },
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func (o *options) run(ctx context.Context, provider cloud.Provider) error {
	ctrllog.SetLogger(klog.Background())
	config, err := kube.Config("", o.kubeconfig)
	if err != nil {
		return err
	}
	if err := o.checkCloud(ctx, provider); err != nil {
		return err
	}
	mgr, err := o.election.NewManager(config, manager.Options{
		Scheme: kube.NewScheme(),
		// Each pass reads every pod, and changes none.
		Cache:                  cache.Options{DefaultTransform: decide.TrimManagedFields, DefaultUnsafeDisableDeepCopy: new(true)},
		Metrics:                metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress: o.healthAddress,
		LivenessEndpointName:   "/livez",

		LeaderElectionNamespace: o.namespace,
		LeaderElectionID:        string(manifests.Autoscaler),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping), setup(mgr, o, provider)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// checkCloud fails for the flags and credentials that only the cloud can tell are wrong. A cloud that is down is waited for.
func (o *options) checkCloud(ctx context.Context, provider cloud.Provider) error {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	cluster, err := provider.Refresh(ctx)
	if cloud.KindOf(err) == cloud.Unavailable {
		klog.ErrorS(err, "Starting without the cloud")
		return nil
	} else if err != nil {
		return err
	}
	for _, named := range o.Selection.Named {
		if !slices.ContainsFunc(cluster.Groups, named.Is) {
			var names []string
			for _, group := range cluster.Groups {
				names = append(names, group.Name)
			}
			return fmt.Errorf("--nodes names %q, but the cluster's worker groups are: %s", named.Name, strings.Join(names, ", "))
		}
	}
	if len(o.Selection.Of(cluster.Groups)) == 0 {
		klog.InfoS("No group has one of the roles and a max_node_count yet", "roles", o.Selection.Roles)
	}
	if len(o.Limits.GPUs) == 0 {
		return nil
	}
	types, _ := provider.MachineTypes(ctx) // they are only for advice
	models := cloud.GPUTypes(types)
	for _, limit := range o.Limits.GPUs {
		if !slices.ContainsFunc(models, func(model string) bool { return placement.Covers(limit.Model, model) }) {
			klog.InfoS("--gpu-total names a model that no machine type is known to have; check its spelling", "model", limit.Model, "known", models)
		}
	}
	return nil
}
