package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/serving"
	"stowage.dev/stowage/internal/serving/certificate"
)

type options struct {
	kubeconfig, clusterID      string
	address, certFile, keyFile string
}

// New returns the command.
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Serve the BCS deployment API on top of Rollouts",
		Long: `Serves the v4 deployment API of BCS (Mesos), and keeps each deployment as a Rollout.
Every call is made to Kubernetes with the caller's bearer token; the gateway needs no role.`,
		Example: "  stowage-control gateway --cluster-id BCS-MESOS-10001 --kubeconfig ~/.kube/config",
		Args:    cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return o.check() }),
		RunE:    func(*cobra.Command, []string) error { return o.run(signals.SetupSignalHandler()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.clusterID, "cluster-id", "", "What clients send as "+clusterHeader+" (required)")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig, of which only the server and its authority are used (default: this pod's cluster)")
	flags.StringVar(&o.address, "address", "127.0.0.1:8090", "Where to listen. Anywhere but loopback needs TLS")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "The serving certificate")
	flags.StringVar(&o.keyFile, "tls-private-key-file", "", "Its key")
	return cmd
}

func (o *options) check() error {
	const tlsFlags = "--tls-cert-file and --tls-private-key-file"
	local, err := serving.IsLoopback(o.address)
	switch {
	case o.clusterID == "":
		return errors.New("give --cluster-id, the name that clients send as " + clusterHeader)
	case err != nil:
		return fmt.Errorf("--address: %w", err)
	case (o.certFile == "") != (o.keyFile == ""):
		return errors.New("give both " + tlsFlags + ", or neither")
	case o.certFile == "" && !local:
		return fmt.Errorf("--address %s is not on loopback, and callers' tokens must not travel in the clear; give %s", o.address, tlsFlags)
	}
	return nil
}

func (o *options) run(ctx context.Context) error {
	ctrllog.SetLogger(klog.Background())
	config, err := kube.Config("", o.kubeconfig)
	if err != nil {
		return err
	}
	api, err := newCallerClient(config)
	if err != nil {
		return err
	}
	server := serving.Server{Handler: (&gateway{api, o.clusterID}).handler(), AnswerPatience: answerPatience, Grace: answerPatience}
	group, ctx := errgroup.WithContext(ctx)
	if o.certFile != "" {
		if server.TLS, err = certificate.Watch(ctx, group, o.certFile, o.keyFile); err != nil {
			return err
		}
	}
	klog.InfoS("Serving", "address", o.address, "clusterID", o.clusterID)
	group.Go(func() error { return server.Run(ctx, o.address) })
	return group.Wait()
}
