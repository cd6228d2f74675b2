package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/simulate/replay"
	"stowage.dev/stowage/internal/simulate/report"
)

const flagBootTime, flagScaleDownAfter = "boot-time", "scale-down-after"

type autoscaleOptions struct {
	on                       bool
	bootTime, scaleDownAfter time.Duration
}

func (o *autoscaleOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.on, "autoscale", false, "Replay an openb CSV by its timestamps, and buy and remove nodes")
	flags.DurationVar(&o.bootTime, flagBootTime, replay.DefaultBootTime, "With --autoscale, how long a node takes to come if its group has no bootTime")
	flags.DurationVar(&o.scaleDownAfter, flagScaleDownAfter, decide.DefaultTimers.Unneeded, "With --autoscale, how long a node is kept once it is not needed, and after any purchase")
}

func (o *simulateOptions) replay(cmd *cobra.Command) error {
	switch {
	case o.placements != "":
		return usagef("a replay has no final placements; leave out --placements or --autoscale")
	case o.policy != string(placement.Stowage):
		return usagef("a replay packs by the policy %s; leave out --policy or --autoscale", placement.Stowage)
	case min(o.autoscale.bootTime, o.autoscale.scaleDownAfter) < 0 || max(o.autoscale.bootTime, o.autoscale.scaleDownAfter) > input.MaxWait:
		return usagef("--%s and --%s cannot be negative, or over %g hours; give a duration such as 5m", flagBootTime, flagScaleDownAfter, input.MaxWait.Hours())
	}
	fleet, notes, err := input.ReadFleet(o.nodes, stdinOf(cmd))
	if err != nil {
		return err
	}
	printNotes(cmd.ErrOrStderr(), notes)
	trace, notes, err := input.ReadTrace(o.pods, stdinOf(cmd))
	if err != nil {
		return err
	}
	printNotes(cmd.ErrOrStderr(), notes)

	options := replay.Options{BootTime: o.autoscale.bootTime, Timers: decide.DefaultTimers, Progress: newProgress(cmd.ErrOrStderr(), "Four replays, at")}
	options.Timers.Unneeded, options.Timers.AfterAdd = o.autoscale.scaleDownAfter, o.autoscale.scaleDownAfter
	options.Record = o.report != ""
	result, err := replay.Run(cmd.Context(), fleet.AllGroups(), trace, options)
	if err != nil {
		return err
	}
	if err := o.format.print(cmd.OutOrStdout(), result, func(w io.Writer) { printReplay(w, result) }); err != nil || o.report == "" {
		return err
	}
	return o.report.write(func(w io.Writer) error { return report.Replay(w, o.reportSource(), result) })
}

func printReplay(w io.Writer, r *replay.Result) {
	amount := func(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }
	wait := func(seconds float64) string { return (time.Duration(seconds) * time.Second).String() }
	summary := [][]string{{"Groups", strconv.Itoa(r.Groups)}, {"Pods", strconv.Itoa(r.Pods) + " replayed"}}
	if r.Unfit != nil {
		summary = append(summary, []string{"", fmt.Sprintf("%d left out; %s", r.Unfit.Pods, printable(r.Unfit.First))})
	}
	printTable(w, append(summary, []string{"Floor", amount(r.FloorGPUHours) + " GPU-hours, the demand itself"}))

	rows := [][]string{{"PODS", "AUTOSCALER", "GPU-HOURS", "CPU-HOURS", "COST", "NODES BOUGHT", "WAIT P50", "P95", "P99", "EVICTIONS", "EXCESS SAVED"}}
	add := func(pods, autoscaler string, o replay.Outcome, savedPercent *float64) {
		cost, saved := "-", ""
		if o.Cost != nil {
			cost = amount(*o.Cost)
		}
		if savedPercent != nil {
			saved = fmt.Sprintf("%.1f%%", *savedPercent)
		}
		rows = append(rows, []string{
			pods, autoscaler, amount(o.GPUHours), amount(o.CPUHours), cost, strconv.Itoa(o.NodesBought),
			wait(o.WaitSeconds.P50), wait(o.WaitSeconds.P95), wait(o.WaitSeconds.P99), strconv.Itoa(o.Evictions), saved,
		})
	}
	add("movable", "baseline", r.Movable.Baseline, nil)
	add("movable", "stowage", r.Movable.Stowage, r.Movable.ExcessSavedPercent)
	add("pinned", "baseline", r.Pinned.Baseline, nil)
	add("pinned", "stowage", r.Pinned.Stowage, r.Pinned.ExcessSavedPercent)
	fmt.Fprintln(w)
	printTable(w, rows)
}
