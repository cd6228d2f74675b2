package autoscaler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud/magnum"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/leader"
	"stowage.dev/stowage/internal/manifests"
)

const providerName = "magnum"

// options has cluster-autoscaler's flags under their own names and, but for the two thresholds, with their defaults.
type options struct {
	step.Config
	magnum magnum.Config

	kubeconfig, namespace         string
	healthAddress, metricsAddress string
	election                      leader.Election
	scanInterval, refreshInterval time.Duration
	ignoreCloudsAutoscaler        bool

	// These are checked and turned into the above by complete.
	provider, expander string
	terminationSeconds int
	flags              *pflag.FlagSet
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	o.flags = flags
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	flags.StringVar(&o.namespace, "namespace", manifests.DefaultNamespace, "Stowage's own namespace, which holds the lease")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Where /livez and /readyz are served; 0 for nowhere")
	flags.StringVar(&o.metricsAddress, "metrics-address", "0", "Where /metrics is served, without authentication; 0 for nowhere")
	o.election.AddFlags(flags)
	flags.BoolVar(&o.DryRun, "dry-run", false, "Only report what would be done, in events and in the NodeGroups' status")
	flags.DurationVar(&o.scanInterval, "scan-interval", decide.DefaultScanInterval, "How often unneeded nodes are looked for. Waiting pods are served as they come")
	flags.IntVar(&o.UnreadyCount, "ok-total-unready-count", 3, "Nothing is done while more nodes than this are unready, and more than the percentage")
	flags.Float64Var(&o.UnreadyPercent, "max-total-unready-percentage", 45, "See --ok-total-unready-count")
	o.addCloudFlags(flags)
	o.addGrowthFlags(flags)
	o.addRemovalFlags(flags)

	kube.AddVerbosityFlag(flags)

	// Manifests for cluster-autoscaler commonly have these.
	flags.StringVar(&o.expander, "expander", "", "")
	flags.String("stderrthreshold", "", "")
	for _, name := range []string{"logtostderr", "alsologtostderr", "balance-similar-node-groups", "emit-per-nodegroup-metrics"} {
		flags.Bool(name, false, "")
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Usage == "" {
			f.Hidden, f.Deprecated = true, "it has no effect"
		}
	})
}

func (o *options) addCloudFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.provider, "cloud-provider", providerName, "The cloud; there is only "+providerName)
	flags.StringVar(&o.magnum.CloudConfig, "cloud-config", "", "Path to a cloud.conf or a clouds.yaml (default: the clouds.yaml that OpenStack's tools would find)")
	flags.StringVar(&o.magnum.Cloud, "os-cloud", "", "The entry in clouds.yaml (default: $OS_CLOUD, or the only one)")
	flags.StringVar(&o.magnum.Cluster, "cluster-name", "", "The cluster's name or UUID in Magnum")
	flags.Var(namedGroups{&o.Selection.Named}, "nodes", "A group to manage, with its limits; repeatable")
	flags.Var(roles{&o.Selection.Roles}, "node-group-auto-discovery", "In place of --nodes, manage the groups that have one of these roles and a max_node_count; repeatable")
	flags.DurationVar(&o.refreshInterval, "cloud-refresh-interval", time.Minute, "How often the cloud is read while no node comes or goes")
	flags.BoolVar(&o.ignoreCloudsAutoscaler, "ignore-auto-scaling-label", false, "Act although the cluster has the label auto_scaling_enabled=true, once you have removed the autoscaler that came with it")
}

func (o *options) addGrowthFlags(flags *pflag.FlagSet) {
	flags.Var(total{&o.Limits.Cores}, "cores-total", "The fewest and the most CPUs in the cluster")
	flags.Var(total{&o.Limits.MemoryGiB}, "memory-total", "The least and the most memory in the cluster, in GiB")
	flags.Var(gpuTotals{&o.Limits.GPUs}, "gpu-total", "The fewest and the most cards of a model in the cluster; repeatable")
	flags.IntVar(&o.Limits.MaxNodes, "max-nodes-total", 0, "The most nodes in the cluster; 0 for no limit")
	flags.BoolVar(&o.EnforceMinimum, "enforce-node-group-min-size", false, "Grow a group to its minimum without waiting pods. A NodeGroup's own minSize always is")
	flags.DurationVar(&o.NewPodDelay, "new-pod-scale-up-delay", 0, "How old a pod has to be to buy a node")
	flags.DurationVar(&o.Provision, "max-node-provision-time", 15*time.Minute, "How long a new node has to become ready for pods")
	flags.DurationVar(&o.Backoff.Initial, "initial-node-group-backoff-duration", 5*time.Minute, "How long a group is passed over after it has failed to grow; each further failure doubles it")
	flags.DurationVar(&o.Backoff.Max, "max-node-group-backoff-duration", 30*time.Minute, "The longest that a group is passed over")
	flags.DurationVar(&o.Backoff.Reset, "node-group-backoff-reset-timeout", 3*time.Hour, "How long a group's failures are remembered")
	flags.Int32Var(&o.Rules.ExpendableBelow, "expendable-pods-priority-cutoff", decide.DefaultRules.ExpendableBelow, "Pods of a lower priority neither buy nor keep nodes")
}

func (o *options) addRemovalFlags(flags *pflag.FlagSet) {
	timers, rules := decide.DefaultTimers, decide.DefaultRules
	flags.BoolVar(&o.ScaleDown, "scale-down-enabled", true, "Remove unneeded nodes")
	flags.DurationVar(&o.Timers.Unneeded, "scale-down-unneeded-time", timers.Unneeded, "How long a node has to be unneeded")
	flags.DurationVar(&o.Timers.Unready, "scale-down-unready-time", timers.Unready, "How long a node that is not ready has to be unneeded")
	flags.DurationVar(&o.Timers.AfterAdd, "scale-down-delay-after-add", timers.AfterAdd, "How long no node is removed after one was bought")
	flags.DurationVar(&o.Timers.AfterDelete, "scale-down-delay-after-delete", timers.AfterDelete, "How long no node is removed after one was")
	flags.DurationVar(&o.Timers.AfterFailure, "scale-down-delay-after-failure", timers.AfterFailure, "How long no node is removed after a removal has failed")
	flags.Float64Var(&o.Rules.MaxUse, "scale-down-utilization-threshold", rules.MaxUse, "Keep a node without cards whose CPU or memory is used to this fraction; above 1, any node may go")
	flags.Float64Var(&o.Rules.MaxGPUUse, "scale-down-gpu-utilization-threshold", rules.MaxGPUUse, "Keep a node whose cards are used to this fraction; above 1, any node may go")
	flags.IntVar(&o.Timers.MaxRemovals, "max-scale-down-parallelism", timers.MaxRemovals, "The most nodes that are removed at once")
	flags.IntVar(&o.Timers.MaxDrains, "max-drain-parallelism", timers.MaxDrains, "The most of those that have pods to move")
	flags.DurationVar(&o.AfterTaint, "node-delete-delay-after-taint", 5*time.Second, "How long the scheduler has to see that a node is closed")
	flags.DurationVar(&o.Eviction, "max-pod-eviction-time", 2*time.Minute, "How long refused evictions are tried again before the drain is undone")
	flags.IntVar(&o.terminationSeconds, "max-graceful-termination-sec", 600, "The longest grace period that an evicted pod gets")
	flags.BoolVar(&o.Rules.SkipSystemPods, "skip-nodes-with-system-pods", rules.SkipSystemPods, "Keep a node with a pod of kube-system that has no disruption budget")
	flags.BoolVar(&o.Rules.SkipLocalStorage, "skip-nodes-with-local-storage", rules.SkipLocalStorage, "Keep a node with a pod that has a hostPath or an emptyDir on disk")
	flags.BoolVar(&o.Rules.SkipCustomControllerPods, "skip-nodes-with-custom-controller-pods", rules.SkipCustomControllerPods, "Keep a node with a pod whose controller is not a known one")
}

func (o *options) complete() error {
	o.Termination = time.Duration(o.terminationSeconds) * time.Second
	named, discovered := len(o.Selection.Named) > 0, len(o.Selection.Roles) > 0
	switch {
	case o.provider != providerName:
		return fmt.Errorf("--cloud-provider is %q; there is only %s", o.provider, providerName)
	case o.magnum.Cluster == "":
		return errors.New("--cluster-name is missing; give the cluster's name or UUID, as `openstack coe cluster list` shows it")
	case named == discovered:
		return errors.New("give either --nodes, such as --nodes=0:4:gpu, or --node-group-auto-discovery=magnum:role=worker, and not both")
	case slices.Contains(strings.Split(o.expander, ","), "priority"):
		return errors.New("--expander=priority is not supported; the cheapest group wins, so give the NodeGroups an hourlyPrice in the order that you prefer")
	case o.Backoff.Max < o.Backoff.Initial:
		return fmt.Errorf("--max-node-group-backoff-duration is %s, which is below --initial-node-group-backoff-duration", o.Backoff.Max)
	case o.Eviction <= o.AfterTaint:
		return fmt.Errorf("--max-pod-eviction-time is %s, which leaves no time after --node-delete-delay-after-taint", o.Eviction)
	}
	return o.checkSigns()
}

// checkSigns goes by the flags' text, so that no number can be forgotten.
func (o *options) checkSigns() (err error) {
	positive := []string{"scan-interval", "cloud-refresh-interval", "max-node-provision-time", "initial-node-group-backoff-duration", "max-scale-down-parallelism", "max-drain-parallelism"}
	o.flags.Visit(func(f *pflag.Flag) {
		switch value := f.Value.String(); {
		case !slices.Contains([]string{"duration", "int", "float64"}, f.Value.Type()):
		case strings.HasPrefix(value, "-") || value == "NaN":
			err = errors.Join(err, fmt.Errorf("--%s is %s; it must be 0 or more", f.Name, value))
		case slices.Contains(positive, f.Name) && strings.TrimSuffix(value, "s") == "0":
			err = errors.Join(err, fmt.Errorf("--%s is %s; it must be above 0", f.Name, value))
		}
	})
	return err
}
