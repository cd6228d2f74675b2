package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/demo"
	"stowage.dev/stowage/internal/sandbox/simnode"
	"stowage.dev/stowage/internal/whatif"
	"stowage.dev/stowage/internal/words"
)

const defaultDir = ".stowage"

type upOptions struct {
	dir, nodes     string
	demo, detach   bool
	scaleDownAfter time.Duration
}

func newUp() *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a sandbox: a real Kubernetes control plane with simulated nodes",
		Long: `Runs etcd, kube-apiserver, kube-controller-manager and Stowage's components on
loopback. Only the nodes are simulated: pods are scheduled, admitted and reported
as running, but no container starts. Node groups grow and shrink in a simulated
OpenStack. Your own kubeconfig is not touched.`,
		Example:           "  stowage up --demo\n  stowage up --nodes nodes.yaml --dir lab --detach\n  stowage up --nodes examples/autoscaling-nodes.yaml --scale-down-after 30s",
		Args:              cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return o.check() }),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	addDirFlag(cmd, &o.dir)
	cmd.Flags().StringVar(&o.nodes, "nodes", "", "Nodes to add: "+nodeFormats+" (default: four small nodes, if the sandbox has none)")
	cmd.Flags().BoolVar(&o.demo, "demo", false, "Show shares, pinned cores, autoscaling and a rollout on a small workload")
	cmd.Flags().BoolVar(&o.detach, "detach", false, "Return once the sandbox is ready, and leave it running")
	cmd.Flags().DurationVar(&o.scaleDownAfter, "scale-down-after", sandbox.DefaultScaleDownAfter, "How long the autoscaler keeps a node that is not needed")
	return cmd
}

func (o *upOptions) check() error {
	if o.scaleDownAfter <= 0 {
		return fmt.Errorf("--scale-down-after is %s; give a positive duration, such as 30s", o.scaleDownAfter)
	}
	return nil
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", defaultDir, "The folder that holds the sandbox's state")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
}

func (o *upOptions) run(cmd *cobra.Command) error {
	ctx, stdout, stderr, began := cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), time.Now()
	fleet, err := o.fleet(cmd)
	if err != nil {
		return err
	}
	path, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	dir := sandbox.Dir(path)
	config := sandbox.Config{Dir: dir, ScaleDownAfter: o.scaleDownAfter, Notify: func(message string) { fmt.Fprintln(stderr, message) }}

	fmt.Fprintf(stderr, "Starting Kubernetes %s in %s ...\n", sandbox.KubernetesVersion, o.dir)
	if o.detach {
		if err := sandbox.Detach(ctx, config); err != nil {
			return err
		}
		if err := o.furnish(ctx, dir, fleet, began, stdout, stderr); err != nil {
			_, stopErr := dir.Down(context.WithoutCancel(ctx))
			return errors.Join(err, stopErr)
		}
		fmt.Fprintf(stdout, "  %s down --dir %s\n", invocation(), words.Shell(o.dir))
		return nil
	}

	running, err := sandbox.Start(ctx, config)
	if err != nil {
		return err
	}
	defer running.Stop()
	if err := o.furnish(ctx, dir, fleet, began, stdout, stderr); err != nil {
		return err
	}
	fmt.Fprintln(stderr, "\nRun those in another terminal, and press Ctrl-C here to stop.")
	defer fmt.Fprintln(stderr, "Stopping ...")
	return running.Wait(ctx)
}

func (o *upOptions) fleet(cmd *cobra.Command) (*input.Fleet, error) {
	if o.nodes == "" && o.demo {
		return sandbox.DemoFleet()
	} else if o.nodes == "" {
		return sandbox.DefaultFleet()
	}
	fleet, notes, err := input.ReadFleet(o.nodes, stdinOf(cmd))
	printNotes(cmd.ErrOrStderr(), notes)
	if err != nil {
		return nil, err
	}
	return fleet, fleet.CheckNames()
}

// furnish gives a running sandbox its nodes and its demo, and tells the user how to reach it.
func (o *upOptions) furnish(ctx context.Context, dir sandbox.Dir, fleet *input.Fleet, began time.Time, stdout, stderr io.Writer) error {
	c, err := dir.Client()
	if err != nil {
		return err
	}
	wanted, err := o.wantsFleet(ctx, dir, c, fleet)
	if err != nil {
		return err
	}
	if wanted {
		kept, err := dir.Furnish(ctx, fleet)
		if err != nil {
			return err
		}
		if kept > 0 && o.nodes != "" {
			fmt.Fprintf(stderr, "The sandbox keeps %s from earlier runs, unchanged. For the file's nodes alone, use a new --dir.\n", words.Count(kept, "node"))
		}
	}
	ready := time.Since(began)

	snapshot, err := whatif.ReadOccupancy(ctx, c)
	if err != nil {
		return err
	}
	state, err := dir.State()
	if err := errors.Join(err, simnode.AddTopologies(ctx, c, snapshot.Nodes, snapshot.Inventories, fleet.Machines)); err != nil {
		return err
	}
	usage := occupancy.Of(snapshot, "")
	fmt.Fprintf(stdout, "The sandbox is ready after %.1f s, with %s and %s.\n", ready.Seconds(), words.Count(len(usage.Nodes), "node"), words.Count(usage.Cards, "card"))
	fmt.Fprintln(stdout, "The control plane is real. The nodes are simulated: no container runs and no GPU is used.")
	fmt.Fprintln(stdout, "Dashboard:", state.URLs[sandbox.Dashboard])
	if o.demo {
		if usage, err = tellDemo(ctx, c, stdout); err != nil {
			return err
		}
	}
	o.printNextSteps(stdout, dir, usage)
	return nil
}

// wantsFleet leaves a sandbox that has nodes alone, unless it is given others, or has only those that the demo builds on.
func (o *upOptions) wantsFleet(ctx context.Context, dir sandbox.Dir, c client.Reader, fleet *input.Fleet) (bool, error) {
	if bare, err := dir.IsBare(ctx); bare || err != nil || o.nodes != "" || !o.demo {
		return bare || o.nodes != "", err
	}
	var nodes corev1.NodeList
	err := c.List(ctx, &nodes)
	return len(nodes.Items) == len(fleet.Machines) && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
		return !slices.ContainsFunc(fleet.Machines, func(m input.Machine) bool { return m.Node.Name == node.Name })
	}), err
}

func tellDemo(ctx context.Context, c client.Client, w io.Writer) (*occupancy.Cluster, error) {
	if err := demo.Tell(ctx, c, w); err != nil {
		return nil, err
	}
	snapshot, err := whatif.ReadOccupancy(ctx, c)
	if err != nil {
		return nil, err
	}
	usage := occupancy.Of(snapshot, "")
	fmt.Fprintln(w)
	printOccupancy(w, usage, styleFor(w, ""))
	return usage, nil
}

func (o *upOptions) printNextSteps(w io.Writer, dir sandbox.Dir, usage *occupancy.Cluster) {
	fmt.Fprintf(w, "\nNext:\n  export KUBECONFIG=%s\n  kubectl get pods -o wide\n  %s top\n", words.Shell(dir.Kubeconfig()), invocation())
	if len(usage.Waiting) > 0 {
		fmt.Fprintf(w, "  %s why %s\n", invocation(), usage.Waiting[0])
	}
	if !o.demo {
		return
	}
	if _, err := os.Stat("examples"); err != nil {
		fmt.Fprintln(w, "  # examples/ is in Stowage's source tree, and in its release archives")
	}
	printTable(w, [][]string{
		{"  " + invocation() + " plan -f examples/launch.yaml", "# what would fit, and at what cost"},
		{"  kubectl apply -f examples/vllm.yaml", "# a model server on a share of a card"},
		{"  kubectl apply -f examples/pools.yaml", "# more pinned pods"},
		{"  kubectl apply -f examples/rollout.yaml", "# a Rollout of your own to update"},
	})
}

// invocation is how the user can run this binary again.
func invocation() string {
	// `go run` builds into a temporary folder or its cache, both of which it names so.
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/stowage"
	}
	return words.Shell(os.Args[0])
}
