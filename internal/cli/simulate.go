package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/simulate"
	"stowage.dev/stowage/internal/whatif"
	"stowage.dev/stowage/internal/words"
)

type simulateOptions struct {
	nodes, pods, policy, placements string
	report                          reportFile
	format                          format
	autoscale                       autoscaleOptions
}

func newSimulate() *cobra.Command {
	var o simulateOptions
	cmd := &cobra.Command{
		Use:   "simulate --nodes FILE --pods FILE",
		Short: "Place pods on nodes offline, with the real scheduler",
		Long: `Places the pods in file order, one at a time, and reports what was allocated,
why GPU stayed idle and why pods were refused. No pod leaves or is preempted.
Either file may be a folder of files, or - for standard input.

With --autoscale the pods come and go by their timestamps, and node groups grow
and shrink. It reports the GPU-hours paid, the waits and the evictions, beside
those of an autoscaler that sees only each node's totals.

--report also writes one HTML page with charts, which needs nothing else to be
read. Without --autoscale it compares all three policies.`,
		Example: "  stowage simulate --nodes examples/nodes.yaml --pods examples/shares.yaml\n" +
			"  stowage simulate --nodes examples/nodes.yaml --pods examples/shares.yaml --report out.html\n" +
			"  stowage simulate --autoscale --nodes examples/autoscaling-nodes.yaml --pods examples/trace.csv",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.nodes, "nodes", "", "The nodes: "+nodeFormats)
	flags.StringVar(&o.pods, "pods", "", "The pods: openb CSV or Kubernetes manifests")
	flags.StringVar(&o.policy, "policy", string(placement.Stowage), "How to pack: stowage, or the baselines fgd and best-fit")
	flags.StringVar(&o.placements, "placements", "", "Write each pod's node and cards to this CSV file")
	flags.StringVar((*string)(&o.report), "report", "", "Write a page with charts to this HTML file")
	o.autoscale.addFlags(cmd)
	o.format.addFlag(cmd)
	completeFlag(cmd, "policy", string(placement.Stowage), string(placement.FGD), string(placement.BestFit))
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("nodes"), cmd.MarkFlagRequired("pods"), cmd.MarkFlagFilename("report", "html")))
	return cmd
}

func (o *simulateOptions) run(cmd *cobra.Command) error {
	policy, err := placement.ParsePolicy(o.policy)
	switch {
	case err != nil:
		return usagef("%w", err)
	case o.nodes == input.Stdin && o.pods == input.Stdin:
		return usagef("only one of --nodes and --pods can be standard input")
	case o.placements == input.Stdin:
		return usagef("--placements cannot go to standard output, which has the result; name a file such as out.csv")
	case isAmong(o.placements, o.nodes) || isAmong(o.placements, o.pods):
		return usagef("--placements would overwrite an input, or be read as one next time; choose a file outside them")
	case !o.autoscale.on && (cmd.Flags().Changed(flagBootTime) || cmd.Flags().Changed(flagScaleDownAfter)):
		return usagef("--%s and --%s need --autoscale", flagBootTime, flagScaleDownAfter)
	}
	if err := o.checkReport(); err != nil {
		return err
	}
	if o.autoscale.on {
		return o.replay(cmd)
	}
	return o.pack(cmd, policy)
}

func (o *simulateOptions) pack(cmd *cobra.Command, policy placement.Policy) error {
	machines, err := readNodes(cmd, o.nodes)
	if err != nil {
		return err
	}
	cluster := &whatif.Snapshot{}
	for _, machine := range machines {
		cluster.Add(machine.Node)
		cluster.Add(machine.Inventory)
	}
	workload, err := input.ReadWorkload(o.pods, stdinOf(cmd), cluster.Nodes)
	if err != nil {
		return err
	}
	if err := workload.ApplyProfiles(machines); err != nil {
		return err
	}
	for _, obj := range workload.Context {
		cluster.Add(obj)
	}
	printNotes(cmd.ErrOrStderr(), workload.Notes)

	place := func(by placement.Policy) (*simulate.Result, error) {
		simulation, doing := simulate.Run, "Placing"
		if o.report != "" {
			simulation, doing = simulate.Record, "Policy "+string(by)+": placing"
		}
		progress := newProgress(cmd.ErrOrStderr(), doing)
		return simulation(cmd.Context(), cluster, workload.Pods, by, func(done int) { progress(done, len(workload.Pods)) })
	}
	result, err := place(policy)
	if err != nil {
		return err
	}
	// The result comes first, so that a bad path does not cost the run.
	if err := o.format.print(cmd.OutOrStdout(), result, func(w io.Writer) { printResult(w, result) }); err != nil {
		return err
	}
	if err := o.writePlacements(result); err != nil || o.report == "" {
		return err
	}
	return o.reportPacking(result, place)
}

func (o *simulateOptions) writePlacements(result *simulate.Result) error {
	if o.placements == "" {
		return nil
	}
	file, err := os.Create(o.placements)
	if err != nil {
		return err
	}
	return errors.Join(simulate.WritePlacements(file, result.Placements), file.Close())
}

// isAmong reports whether path is the input, or in the input folder.
func isAmong(path, source string) bool {
	return path != "" && (sameFile(path, source) || sameFile(filepath.Dir(path), source))
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// newProgress says nothing for a short run. It rewrites one line on a terminal,
// and adds a line now and then elsewhere.
func newProgress(w io.Writer, doing string) func(done, total int) {
	every, ending, erase := 2*time.Second, "\n", ""
	if isTerminal(w) {
		every, ending, erase = 200*time.Millisecond, "", "\r\x1b[K"
	}
	next := time.Now().Add(time.Second)
	return func(done, total int) {
		if now := time.Now(); done == total {
			fmt.Fprint(w, erase)
		} else if now.After(next) {
			next = now.Add(every)
			fmt.Fprintf(w, "%s%s pod %d of %d (%d%%)%s", erase, doing, done, total, 100*done/total, ending)
		}
	}
}

func printResult(w io.Writer, r *simulate.Result) {
	cards := func(amount float64) string { return strconv.FormatFloat(amount, 'f', 2, 64) }
	summary := [][]string{
		{"Policy", string(r.Policy)},
		{"Cluster", words.Count(r.Nodes, "node") + ", " + words.Count(r.Cards, "card")},
		{"Pods", fmt.Sprintf("%d placed, %d refused", r.Placed, r.Refused)},
		{"Demanded", cards(r.DemandedCards) + " cards"},
		{"Allocated", fmt.Sprintf("%s cards (%.2f%%)", cards(r.AllocatedCards), r.AllocatedPercent)},
	}
	if atFull := r.AllocatedPercentAtFullDemand; atFull != nil {
		summary = append(summary, []string{"", fmt.Sprintf("%.2f%% when demand reached 100%% of the cards", *atFull)})
	}
	printTable(w, summary)

	if len(r.Pools) > 0 {
		rows := [][]string{{"CPU POOL", "NODES", "USED", "OF"}}
		for _, pool := range r.Pools {
			rows = append(rows, []string{printable(pool.Name), strconv.Itoa(pool.Nodes), pool.Format(pool.Used), pool.Format(pool.Size)})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
	}
	if len(r.Idle) > 0 {
		rows := [][]string{{"IDLE CARDS", "CAUSE"}}
		for _, idle := range r.Idle {
			rows = append(rows, []string{cards(idle.Cards), idle.Cause})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
	}
	if len(r.Refusals) > 0 {
		rows := [][]string{{"REFUSED PODS", "REASON", "FIRST"}}
		for _, refused := range r.Refusals {
			rows = append(rows, []string{strconv.Itoa(refused.Pods), printable(refused.Reason), printable(refused.First)})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
	}
}
