package extender

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/serving"
	"stowage.dev/stowage/internal/version"
)

type options struct {
	kubeconfig, master, configFile string
	address, pprofAddress          string
	tls                            tlsFiles
	choiceLifetime                 time.Duration
	labels                         nodeLabels
}

// New returns the command, which takes gpu-admission's flags.
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "extender",
		Short: "Stand in for gpu-admission, for nodes that still run gpu-manager",
		Long: `Serves kube-scheduler's extender protocol as gpu-admission does, and writes the
annotations from which gpu-manager learns a pod's cards.`,
		Example: "  stowage-control extender --address=127.0.0.1:3456",
		Version: version.String(),
		Args:    cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return o.complete() }),
		RunE:    func(*cobra.Command, []string) error { return o.run(signals.SetupSignalHandler()) },
	}
	flags := cmd.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	flags.StringVar(&o.master, "master", "", "The API server's address, in place of the kubeconfig's")
	flags.StringVar(&o.address, "address", "127.0.0.1:3456", "Where to listen. Anywhere but loopback needs mutual TLS")
	flags.StringVar(&o.pprofAddress, "pprofAddress", "", "Where on loopback to serve profiles (default: nowhere)")
	flags.StringVar(&o.configFile, "config", "", "gpu-admission's configuration, of which GPUModelLabel and GPUPoolLabel are read")
	flags.DurationVar(&o.choiceLifetime, "choice-lifetime", time.Minute, "How long cards are held for a pod that is not bound")
	flags.StringVar(&o.tls.cert, "tls-cert-file", "", "The serving certificate")
	flags.StringVar(&o.tls.key, "tls-private-key-file", "", "Its key")
	flags.StringVar(&o.tls.clientCA, "client-ca-file", "", "The authority of the schedulers' client certificates. Whoever has one from it may call")
	flags.Bool("version", false, "Print the version and exit") // in place of the global one that Kubernetes registers
	flags.Bool("incluster-mode", false, "")
	cobra.CheckErr(flags.MarkDeprecated("incluster-mode", "that is the default without --kubeconfig"))
	flags.Duration("log-flush-frequency", 0, "")
	cobra.CheckErr(flags.MarkDeprecated("log-flush-frequency", "logs are not buffered"))
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	for _, name := range []string{"v", "vmodule", "logtostderr", "alsologtostderr", "stderrthreshold", "log_dir", "log_backtrace_at"} {
		flags.AddGoFlag(logging.Lookup(name))
	}
	return cmd
}

func (o *options) complete() (err error) {
	if local, _ := serving.IsLoopback(o.pprofAddress); !local && o.pprofAddress != "" {
		return fmt.Errorf("--pprofAddress is %q; give an address on loopback, such as 127.0.0.1:3457", o.pprofAddress)
	}
	if o.choiceLifetime <= 0 {
		return fmt.Errorf("--choice-lifetime is %s; give the time that binding a pod may take, such as 1m", o.choiceLifetime)
	}
	if err := o.tls.check(o.address); err != nil || o.configFile == "" {
		return err
	}
	o.labels, err = readConfig(o.configFile)
	return err
}

func (o *options) run(ctx context.Context) error {
	ctrllog.SetLogger(klog.Background())
	if o.configFile != "" {
		klog.Warning("Quotas come from GPUQuota objects, and the quota ConfigMap is not read; convert it with `stowage import`")
	}
	for theirs, known := range o.labels {
		klog.Warningf("Only the extender knows the node label %s; copy it to %s, or Stowage's scheduler and the quotas' status will count these nodes wrongly", theirs, known)
	}
	config, err := kube.Config(o.master, o.kubeconfig)
	if err != nil {
		return err
	}
	e := &extender{choiceLifetime: o.choiceLifetime, waiting: &waitingPods{pods: map[client.ObjectKey]waiter{}}}
	if e.api, err = kube.NewClient(config); err != nil {
		return err
	}
	cached, err := newCache(ctx, config, o.labels, e.waiting)
	if err != nil {
		return err
	}
	e.cache = cached

	group, ctx := errgroup.WithContext(ctx)
	secure, err := o.tls.config(ctx, group)
	if err != nil {
		return err
	}
	group.Go(func() error { return cached.Start(ctx) })
	if !cached.WaitForCacheSync(ctx) {
		return group.Wait()
	}
	if err := e.waiting.recall(ctx, cached); err != nil {
		return err
	}
	klog.InfoS("Serving", "address", o.address)
	server := serving.Server{TLS: secure, Handler: routes{e, o.labels}.handler()}
	group.Go(func() error { return server.Run(ctx, o.address) })
	if o.pprofAddress != "" {
		group.Go(func() error { return serving.Server{Handler: profiles()}.Run(ctx, o.pprofAddress) })
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) { e.waiting.retry(ctx, e.api) }, retryInterval)
	return group.Wait()
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
