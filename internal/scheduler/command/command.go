// Package command is `stowage-control scheduler`: kube-scheduler with all its
// flags, and Stowage's profile.
package command

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // the API client's metrics
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/leader"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/scheduler"
)

// mode is what Stowage's own flags say.
type mode struct{ serveDefault, stock, check bool }

// New returns the command. It changes process-wide state, as kube-scheduler's does.
func New() *cobra.Command {
	opts := options.NewOptions()
	var m mode
	cmd := &cobra.Command{
		Use:   "scheduler",
		Short: "Run kube-scheduler with the " + v1alpha1.SchedulerName + " profile",
		Long: `Runs kube-scheduler, with all its plugins and flags, for pods whose
schedulerName is ` + v1alpha1.SchedulerName + `. It emulates the API server's
Kubernetes version unless --emulated-version is given.`,
		Example: "  stowage-control scheduler --kubeconfig ~/.kube/config --serve-default-scheduler",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			verflag.PrintAndExitIfRequested()
			ctx := server.SetupSignalContext()
			err := run(ctx, cmd, opts, m)
			if m.check {
				return printVerdict(cmd.OutOrStdout(), err)
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // kube-scheduler reports even a requested stop as an error.
			}
			return err
		},
	}
	own := opts.Flags.FlagSet("stowage")
	own.BoolVar(&m.stock, "stock", false,
		"Be an unchanged kube-scheduler, with its profile and its lease, that only emulates the API server's version. It needs nothing of Stowage in the cluster.")
	own.BoolVar(&m.check, "check", false,
		"Build the scheduler without a cluster or a port, print what keeps it from starting, and exit.")
	own.BoolVar(&m.serveDefault, "serve-default-scheduler", false,
		"Also schedule the pods of default-scheduler, with the stock plugins. Use it in place of kube-scheduler, never beside it.")
	verflag.AddFlags(opts.Flags.FlagSet("global"))
	globalflag.AddGlobalFlags(opts.Flags.FlagSet("global"), cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, flags := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(flags)
	}
	cmd.MarkFlagsMutuallyExclusive("stock", "serve-default-scheduler")
	cmd.Flag(leaseFlag).DefValue = v1alpha1.SchedulerName
	width, _, _ := term.TerminalSize(cmd.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, width)
	return cmd
}

func run(stopping context.Context, cmd *cobra.Command, opts *options.Options, m mode) error {
	written, err := readConfigFile(opts.ConfigFile)
	if err != nil {
		return err
	}
	// Sharing kube-scheduler's lease would leave one of the two idle.
	if !m.stock && !cmd.Flag(leaseFlag).Changed && written.LeaderElection.ResourceName == "" {
		if err := cmd.Flags().Set(leaseFlag, v1alpha1.SchedulerName); err != nil {
			return err
		}
	}
	if m.check {
		isolate(opts)
	} else if opts.WriteConfigTo == "" {
		if err := matchServer(stopping, cmd.Flags(), opts, written, m); err != nil {
			return err
		}
	}
	if err := opts.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	gates := opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	if err := logsapi.ValidateAndApply(opts.Logs, gates); err != nil {
		return err
	}
	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil { // labels the stock informer metrics
		return err
	}

	ctx, stop := context.WithCancel(context.WithoutCancel(stopping))
	defer stop()
	var cfg *appconfig.CompletedConfig
	var sched *kubescheduler.Scheduler
	if m.stock {
		cfg, sched, err = app.Setup(ctx, opts)
		context.AfterFunc(stopping, stop)
	} else {
		placer := scheduler.NewPlacer(placement.Stowage)
		cfg, sched, err = setup(ctx, opts, written, placer, m.serveDefault)
		context.AfterFunc(stopping, func() { drain(placer); stop() })
	}
	if err != nil {
		return err
	}
	if m.check {
		return checkElection(cfg.LeaderElection)
	}
	gates.(featuregate.MutableFeatureGate).AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	return app.Run(ctx, cfg, sched)
}

// setup stands in for app.Setup, which allows no profiles but the stock one and those of a file.
func setup(ctx context.Context, opts *options.Options, written *configv1.KubeSchedulerConfiguration, placer *scheduler.Placer, serveDefault bool) (_ *appconfig.CompletedConfig, _ *kubescheduler.Scheduler, err error) {
	if opts.ComponentConfig, err = latest.Default(); err != nil {
		return nil, nil, err
	}
	if errs := opts.Validate(); len(errs) > 0 {
		return nil, nil, utilerrors.NewAggregate(errs)
	}
	incomplete, err := opts.Config(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := fenceBinds(incomplete); err != nil {
		return nil, nil, err
	}
	cfg := incomplete.Complete()
	// kube-scheduler takes a lone profile without a name, or none, for default-scheduler.
	if len(written.Profiles) == 0 || len(written.Profiles) == 1 && written.Profiles[0].SchedulerName == nil {
		cfg.ComponentConfig.Profiles[0].SchedulerName = v1alpha1.SchedulerName
	}
	if cfg.ComponentConfig.Profiles, err = completeProfiles(cfg.ComponentConfig.Profiles, serveDefault); err != nil {
		return nil, nil, err
	}
	foldIgnoredResources(&cfg.ComponentConfig)
	sched, err := newScheduler(ctx, &cfg, placer, opts.WriteConfigTo)
	return &cfg, sched, err
}

// fenceBinds keeps a leader that wakes after its lease from granting what its successor has.
func fenceBinds(cfg *appconfig.Config) (err error) {
	election := cfg.LeaderElection
	if election == nil {
		return nil
	}
	fence, fenced := &leader.Fence{}, rest.CopyConfig(cfg.KubeConfig)
	election.Lock = fence.Guard(election.Lock, leader.Timings{
		LeaseDuration: election.LeaseDuration, RenewDeadline: election.RenewDeadline, RetryPeriod: election.RetryPeriod,
	})
	fenced.Dial = fence.Dial
	cfg.Client, err = kubernetes.NewForConfig(fenced)
	return err
}

const drainPatience = 3 * time.Second

// drain returns once it is safe to hand the lease on. If a bind stays in doubt,
// it exits instead, and the successor has to wait for the lease to run out.
func drain(placer *scheduler.Placer) {
	ctx, cancel := context.WithTimeout(context.Background(), drainPatience)
	defer cancel()
	if !placer.Drain(ctx) {
		klog.Background().Info("Binds are still in doubt; exiting without releasing the lease")
		klog.FlushAndExit(klog.ExitFlushTimeout, 0)
	}
}

func newScheduler(ctx context.Context, cfg *appconfig.CompletedConfig, placer *scheduler.Placer, writeConfigTo string) (*kubescheduler.Scheduler, error) {
	settings := &cfg.ComponentConfig
	var built []config.KubeSchedulerProfile
	sched, err := kubescheduler.New(ctx, cfg.Client, cfg.InformerFactory, cfg.DynInformerFactory,
		func(name string) events.EventRecorderLogger { return cfg.EventBroadcaster.NewRecorder(name) },
		kubescheduler.WithFrameworkOutOfTreeRegistry(placer.Registry()),
		kubescheduler.WithProfiles(settings.Profiles...),
		kubescheduler.WithExtenders(settings.Extenders...),
		kubescheduler.WithKubeConfig(cfg.KubeConfig),
		kubescheduler.WithComponentConfigVersion(settings.APIVersion),
		kubescheduler.WithParallelism(settings.Parallelism),
		kubescheduler.WithPercentageOfNodesToScore(settings.PercentageOfNodesToScore),
		kubescheduler.WithPodInitialBackoffSeconds(settings.PodInitialBackoffSeconds),
		kubescheduler.WithPodMaxBackoffSeconds(settings.PodMaxBackoffSeconds),
		kubescheduler.WithPodMaxInUnschedulablePodsDuration(cfg.PodMaxInUnschedulablePodsDuration),
		kubescheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) { built = append(built, p) }),
	)
	if err != nil {
		return nil, err
	}
	if err := options.LogOrWriteConfig(klog.FromContext(ctx), writeConfigTo, settings, built); err != nil {
		return nil, err
	}
	placer.Attach(sched, settings.Profiles)
	legacyregistry.RawMustRegister(placer.Metrics()...)
	return sched, placer.Follow(ctx, cfg.Client, cfg.InformerFactory, cfg.DynInformerFactory)
}
