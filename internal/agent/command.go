// Package agent is `stowage-agent`. It publishes what a node has and how it is
// set up, and tells the NRI plugin what of it Stowage manages.
package agent

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/agent/plugin"
	"stowage.dev/stowage/internal/version"
)

// nowhere is the address that turns a server off.
const nowhere = "0"

type options struct {
	nodeName, kubeconfig          string
	healthAddress, metricsAddress string

	// As the agent sees them.
	hostRoot, sysfsRoot, procRoot, cdiDir, cardsFile string
	// On the host.
	driverRoot, cdiHook, kubeletDir, runtimeConfig string

	interval, driverTimeout, overrunAfter time.Duration
	nri                                   plugin.Options
}

// New returns the command. For real cards its program must also have [cards.ProbeCommand].
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "stowage-agent",
		Short: "Publish a node's CPUs and cards, and give its containers what they were granted",
		Long: `Runs on every node. It reports the node's CPUs and cards in its NodeInventory
and, as an NRI plugin, gives each container the cards and CPUs of its grant.
It changes no container on a node that has not opted in.`,
		Example:           `  stowage-agent --node-name gpu-1 --kubeconfig agent.kubeconfig`,
		Version:           version.String(),
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Args:              cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return o.validate() }),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return run(ctx, &o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.nodeName, "node-name", os.Getenv("NODE_NAME"), "The Node that the agent runs on; $NODE_NAME if left out")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Where /livez and /readyz are served; 0 for nowhere")
	flags.StringVar(&o.metricsAddress, "metrics-address", nowhere, "Where /metrics is served, without authentication; 0 for nowhere")
	flags.StringVar(&o.hostRoot, "host-root", "/", "Where the host's root is mounted")
	flags.StringVar(&o.sysfsRoot, "sysfs-root", "/sys", "Where sysfs is mounted")
	flags.StringVar(&o.procRoot, "proc-root", "/proc", "Where the host's processes are listed")
	flags.StringVar(&o.cdiDir, "cdi-dir", "/var/run/cdi", "Where the cards' CDI spec is written for the runtime")
	flags.StringVar(&o.cardsFile, "cards-file", "", "A YAML file of stand-in cards to use in place of NVML's, for trials")
	flags.StringVar(&o.driverRoot, "driver-root", "", "The NVIDIA driver's root on the host (default: /run/nvidia/driver, then /)")
	flags.StringVar(&o.cdiHook, "cdi-hook", "", "The path of nvidia-cdi-hook on the host (default: the GPU Operator's, then the one in /usr/bin)")
	flags.StringVar(&o.kubeletDir, "kubelet-dir", "/var/lib/kubelet", "The kubelet's root directory on the host")
	flags.StringVar(&o.runtimeConfig, "runtime-config", "", "The runtime's main configuration file on the host (default: containerd's or CRI-O's usual one)")
	flags.DurationVar(&o.interval, "interval", 10*time.Second, "How often CPUs, cards and the host's configuration are read")
	flags.DurationVar(&o.driverTimeout, "driver-timeout", time.Minute, "How long one reading of the cards may take")
	flags.DurationVar(&o.overrunAfter, "overrun-after", 5*time.Minute, "How long a container may stay over its share of a card before it is reported")
	o.nri.AddFlags(flags)
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return cmd
}

func (o *options) validate() error {
	if o.nodeName == "" {
		return errors.New("give the node's name with --node-name or $NODE_NAME")
	}
	if faults := validation.IsDNS1123Subdomain(o.nodeName); len(faults) > 0 {
		return fmt.Errorf("--node-name is %q, which no Node can have: %s", o.nodeName, strings.Join(faults, "; "))
	}
	return errors.Join(
		address("--health-address", o.healthAddress), address("--metrics-address", o.metricsAddress),
		absolute("--host-root", &o.hostRoot), absolute("--kubelet-dir", &o.kubeletDir),
		absolute("--cdi-dir", &o.cdiDir),
		emptyOrAbsolute("--driver-root", &o.driverRoot), emptyOrAbsolute("--cdi-hook", &o.cdiHook), emptyOrAbsolute("--runtime-config", &o.runtimeConfig),
		positive("--interval", o.interval), positive("--driver-timeout", o.driverTimeout), positive("--overrun-after", o.overrunAfter),
		o.nri.Validate(),
	)
}

func address(flag, value string) error {
	if _, _, err := net.SplitHostPort(value); err != nil && value != nowhere {
		return fmt.Errorf("%s is %q; give a port with or without a host, such as :8081, or 0 for nowhere", flag, value)
	}
	return nil
}

// absolute also cleans the path, since roots are cut off other paths as text.
func absolute(flag string, path *string) error {
	if !filepath.IsAbs(*path) {
		return fmt.Errorf("%s is %q; give an absolute path", flag, *path)
	}
	*path = filepath.Clean(*path)
	return nil
}

func emptyOrAbsolute(flag string, path *string) error {
	if *path == "" {
		return nil
	}
	return absolute(flag, path)
}

func positive(flag string, value time.Duration) error {
	if value <= 0 {
		return fmt.Errorf("%s is %s; it must be more than zero", flag, value)
	}
	return nil
}

func (o *options) cardSource() cards.Source {
	if o.cardsFile != "" {
		return cards.File(o.cardsFile)
	}
	return &cards.Probe{
		Command: []string{"/proc/self/exe", cards.ProbeCommand}, // the same release, even if the file was replaced
		Query:   cards.Query{HostRoot: o.hostRoot, Sysfs: o.sysfsRoot, DriverRoot: o.driverRoot, Hook: o.cdiHook, Window: o.interval},
		Timeout: o.driverTimeout,
	}
}
