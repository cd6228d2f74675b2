// Package controller is `stowage-control controller`: admission, and the
// reconcilers that run beside the scheduler.
package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"stowage.dev/stowage/internal/admission"
	"stowage.dev/stowage/internal/cpupool"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/leader"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/overrun"
	"stowage.dev/stowage/internal/quota"
	"stowage.dev/stowage/internal/rollout"
)

// shortestLifetime leaves a new certificate a second to settle.
const shortestLifetime = 8 * time.Second

type options struct {
	kubeconfig                    string
	webhookAddress, webhookURL    string
	healthAddress, metricsAddress string
	election                      leader.Election
	admission                     admission.Options
	evictOverruns                 overrun.Resources
}

// New returns the command.
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run admission, Rollouts and the other reconcilers",
		Long: `Serves the admission webhook, drives Rollouts, resolves CPU profiles, reports the use
of quotas and overruns, and clears what device plugins leave behind. Every replica
serves the webhook, and the leader does the rest.`,
		Example: "  stowage-control controller --evict-overruns=memory",
		Args:    cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return o.complete() }),
		RunE:    func(*cobra.Command, []string) error { return o.run(signals.SetupSignalHandler()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	flags.StringVar(&o.admission.Namespace, "namespace", manifests.DefaultNamespace, "Stowage's own namespace, whose pods admission never sees")
	flags.StringVar(&o.webhookAddress, "webhook-address", ":9443", "Where the webhook listens")
	flags.StringVar(&o.webhookURL, "webhook-url", "", "Where the API server finds the webhook (default: port 443 of the Service "+manifests.WebhookService+")")
	flags.BoolVar(&o.admission.TakeOverHAMi, "take-over-hami", false, "Also route the pods that name hami-scheduler to Stowage")
	flags.DurationVar(&o.admission.CertificateLifetime, "certificate-lifetime", 90*24*time.Hour, "How long the webhook's certificates last; each is replaced halfway")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Where /livez and /readyz are served; 0 for nowhere")
	flags.StringVar(&o.metricsAddress, "metrics-address", "0", "Where /metrics is served, without authentication; 0 for nowhere")
	o.election.AddFlags(flags)
	flags.Var(&o.evictOverruns, "evict-overruns", "Evict a pod that stays over its grant of GPU memory, of compute, or of either: memory,compute (default: only report)")
	kube.AddVerbosityFlag(flags)
	return cmd
}

func (o *options) complete() error {
	host, port, err := net.SplitHostPort(o.webhookAddress)
	number, _ := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return fmt.Errorf("--webhook-address is %q; give a port with or without a host, such as :9443", o.webhookAddress)
	}
	o.admission.Host, o.admission.Port = host, int(number)
	if o.webhookURL != "" {
		parsed, err := url.Parse(o.webhookURL)
		if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
			return fmt.Errorf("--webhook-url is %q; give one such as https://stowage.example:9443", o.webhookURL)
		}
		o.admission.URL = parsed
	}
	if o.admission.CertificateLifetime < shortestLifetime {
		return fmt.Errorf("--certificate-lifetime is %s; it must be at least %s", o.admission.CertificateLifetime, shortestLifetime)
	}
	return nil
}

func (o *options) run(ctx context.Context) error {
	ctrllog.SetLogger(klog.Background())
	config, err := kube.Config("", o.kubeconfig)
	if err != nil {
		return err
	}
	mgr, err := o.election.NewManager(config, manager.Options{
		Scheme:                 kube.NewScheme(),
		Cache:                  cache.Options{ByObject: o.admission.Cached(), DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress: o.healthAddress,
		LivenessEndpointName:   "/livez",

		LeaderElectionNamespace: o.admission.Namespace,
		LeaderElectionID:        string(manifests.Controller),
	})
	if err != nil {
		return err
	}
	recorder := mgr.GetEventRecorder(string(manifests.Controller))
	if err := errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		admission.Setup(mgr, &o.admission),
		quota.Setup(mgr, recorder),
		cpupool.Setup(ctx, mgr, recorder),
		rollout.Setup(ctx, mgr, recorder),
		handover.Setup(mgr, recorder),
		overrun.Setup(mgr, recorder, o.evictOverruns),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
