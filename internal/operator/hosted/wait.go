package hosted

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

// NewWaitCommand returns `stowage-control wait`, a hosted scheduler's init container.
func NewWaitCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until an API server is ready, and takes the credentials",
		Long: `Asks the API server once a second, and exits when it answers that it is ready.
It is the init container of a HostedScheduler's pods, and never gives up.`,
		Example: `  stowage-control wait --kubeconfig tenant.kubeconfig`,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return awaitServer(signals.SetupSignalHandler(), path) },
	}
	cmd.Flags().StringVar(&path, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	return cmd
}

// awaitServer never gives up, since the kubelet would only start it again, and later each time.
func awaitServer(ctx context.Context, path string) error {
	config, err := kube.Config("", path)
	if err != nil {
		return err
	}
	config.Timeout = kubeconfig.Patience
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	var logged string
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		problem := server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		if problem != nil && problem.Error() != logged {
			logged = problem.Error()
			klog.FromContext(ctx).Info("Waiting for the API server", "server", config.Host, "reason", logged)
		}
		return problem == nil, nil
	})
}
