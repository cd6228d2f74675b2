package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/handover"
)

func newNode() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Hand a node's cards from a device plugin to Stowage, or back",
		Long: `A node's cards belong to Stowage or to a device plugin, never to both. These
commands move them safely, one node at a time, and each undoes the other.`,
		Example: `  stowage node adopt gpu-1
  stowage node release gpu-1`,
		Args: cobra.NoArgs,
		RunE: chooseSubcommand,
	}
	adopt, release := newHandover(handover.Adopt), newHandover(handover.Release)
	adopt.Short = "Move a node's cards from its device plugin to Stowage"
	adopt.Long = `Cordons the node, evicts the pods that have cards from the device plugin,
switches the GPU Operator's plugin off, waits the 5 minutes that the kubelet
takes to forget it, and uncordons the node. Other pods keep running.` + handoverHabits
	adopt.Example = `  stowage node adopt gpu-1 --dry-run
  stowage node adopt gpu-1 --yes`
	release.Short = "Give a node's cards back to its device plugin"
	release.Long = `Cordons the node, evicts the pods that have cards from Stowage, switches the
GPU Operator's device plugin on, and uncordons the node once that offers the
cards. Other pods keep running, and CPU pools stay as they are.` + handoverHabits
	release.Example = `  stowage node release gpu-1
  stowage node release gpu-1 --no-plugin`
	cmd.AddCommand(adopt, release)
	return cmd
}

const handoverHabits = `

The plan is shown first, and on a terminal you are asked. If the command is
interrupted, run it again to resume, or its opposite to go back.`

type handoverCommand struct {
	handover.Options
	cluster     clusterFlags
	output      format
	dryRun, yes bool
	limit       timeLimit
}

func newHandover(direction handover.Direction) *cobra.Command {
	h := handoverCommand{Options: handover.Options{Direction: direction}}
	cmd := &cobra.Command{
		Use:               string(direction) + " NAME",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: nodeNames.first,
		RunE:              func(cmd *cobra.Command, args []string) error { return h.run(cmd, nodeName(args[0])) },
	}
	h.cluster.add(cmd, ownNamespaceUsage)
	h.output.addFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&h.dryRun, "dry-run", false, "Show the plan and stop")
	flags.BoolVarP(&h.yes, "yes", "y", false, "Do not ask")
	h.limit.addFlag(cmd, 15*time.Minute)
	flags.BoolVar(&h.Force, "force", false, "Also evict pods that no controller will replace")
	flags.BoolVar(&h.DeleteEmptyDirData, "delete-emptydir-data", false, "Also evict pods that have an emptyDir volume on disk")
	if direction == handover.Release {
		flags.BoolVar(&h.NoPlugin, "no-plugin", false, "Do not wait for a device plugin to offer the cards")
	} else {
		addProbeImageFlag(cmd, &h.ProbeImage)
	}
	return cmd
}

// nodeName takes NAME, or node/NAME as kubectl prints it.
func nodeName(argument string) string { return strings.TrimPrefix(argument, "node/") }

func addProbeImageFlag(cmd *cobra.Command, image *string) {
	cmd.Flags().StringVar(image, "probe-image", handover.DefaultProbeImage, "Image to name in probe pods, where a policy restricts images; it is never pulled or run")
}

func (h *handoverCommand) run(cmd *cobra.Command, node string) error {
	if node == "" {
		return usagef("the node's name is empty")
	}
	c, _, err := h.cluster.connect()
	if err != nil {
		return err
	}
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	move := &handover.Handover{
		Options: h.Options, Client: c, Node: node, ProbeNamespace: h.cluster.ownNamespace(),
		Report: func(line string) { fmt.Fprintln(stderr, printable(line)) },
	}
	plan, err := move.Plan(ctx)
	if err != nil {
		return err
	}
	if err := h.output.print(cmd.OutOrStdout(), plan, func(w io.Writer) { printPlan(w, plan) }); err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(stderr, "Warning:", printable(warning))
	}
	switch {
	case len(plan.Obstacles) > 0:
		return fmt.Errorf("nothing was changed, because:\n\t%s", strings.Join(plan.Obstacles, "\n\t"))
	case h.dryRun || len(plan.Steps) == 0:
		return nil
	case !h.yes && !confirmed(cmd):
		return errors.New("nothing was changed")
	}

	ctx, cancel := h.limit.on(ctx)
	defer cancel()
	if err := move.Run(ctx); err != nil {
		fmt.Fprintf(stderr, "Node %s may be left cordoned. Run this command again to resume, or `stowage node %s %[1]s` to go back.\n", node, h.Direction.Opposite())
		return err
	}
	fmt.Fprintf(stderr, "Node %s is %s.\n", node, pastTense[h.Direction])
	return nil
}

var pastTense = map[handover.Direction]string{handover.Adopt: "adopted", handover.Release: "released"}

func printPlan(w io.Writer, plan *handover.Plan) {
	if len(plan.Steps) == 0 {
		fmt.Fprintf(w, "Node %s is %s already.\n", plan.Node, pastTense[plan.Direction])
		return
	}
	fmt.Fprintf(w, "To %s node %s:\n", plan.Direction, plan.Node)
	for i, step := range plan.Steps {
		fmt.Fprintf(w, "%3d. %s\n", i+1, step.Description)
	}
}

// confirmed asks a person. A script is taken at its word, as by kubectl drain.
func confirmed(cmd *cobra.Command) bool {
	if stdin, ok := cmd.InOrStdin().(*os.File); !ok || !isTerminal(stdin) {
		return true
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(stdinOf(cmd)).ReadString('\n') // no answer is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
