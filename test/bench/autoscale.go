package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
)

func (b *bench) allNodeFile() string {
	return filepath.Join(b.traces, "openb_node_list_all_node.csv")
}

// What the benchmark reads of `stowage simulate --autoscale -o json`.
type (
	replayed struct {
		Groups, Pods    int
		FloorGPUHours   float64
		Movable, Pinned struct{ Stowage, Baseline outcome }
	}
	outcome struct {
		GPUHours, CPUHours     float64
		NodesBought, Evictions int
		WaitSeconds            struct{ Mean, P50, P95, P99 float64 }
	}
)

// autoscale replays the default trace on groups of its own types of machine.
func (b *bench) autoscale(ctx context.Context) error {
	const target = 25
	pods, err := readTable(b.podFile("default"))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, b.stowage, "simulate", "--autoscale", "--nodes", b.allNodeFile(), "--pods", b.podFile("default"), "-o", "json")
	cmd.Stderr = os.Stderr
	report, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	var r replayed
	if err := json.Unmarshal(report, &r); err != nil {
		return err
	}
	var floor float64
	for _, pod := range pods.rows {
		floor += float64(pods.milliGPU(pod)) / 1000 * float64(pods.number(pod, "deletion_time")-pods.number(pod, "creation_time")) / 3600
	}
	if r.Pods != len(pods.rows) || math.Abs(r.FloorGPUHours-floor) > 0.01 {
		return fmt.Errorf("%d pods were replayed for %.2f GPU-hours, but the trace has %d for %.2f", r.Pods, r.FloorGPUHours, len(pods.rows), floor)
	}

	fmt.Printf("%d pods on %d groups; the floor is %.0f GPU-hours\n", r.Pods, r.Groups, floor)
	fmt.Printf("%-8s %-10s %10s %10s %7s %10s %7s %7s %7s %7s\n", "pods", "autoscaler", "GPU-hours", "CPU-hours", "bought", "evictions", "wait, s", "p50", "p95", "p99")
	compare := func(kind string, ours, baseline outcome) {
		b.expect(min(ours.GPUHours, baseline.GPUHours) >= floor, "an account of %s pods that pays for the demand", kind)
		for i, o := range []outcome{baseline, ours} {
			w := o.WaitSeconds
			fmt.Printf("%-8s %-10s %10.0f %10.0f %7d %10d %7.0f %7.0f %7.0f %7.0f\n",
				kind, []string{"baseline", "stowage"}[i], o.GPUHours, o.CPUHours, o.NodesBought, o.Evictions, w.Mean, w.P50, w.P95, w.P99)
		}
		saved := 100 * (baseline.GPUHours - ours.GPUHours) / (baseline.GPUHours - floor)
		fmt.Printf("%-8s %.1f%% of the baseline's excess is gone\n", kind, saved)
		b.expect(saved >= target, "%d%% of the excess with %s pods", target, kind)
		b.expect(ours.WaitSeconds.P95 <= baseline.WaitSeconds.P95, "no worse p95 wait with %s pods", kind)
	}
	compare("movable", r.Movable.Stowage, r.Movable.Baseline)
	compare("pinned", r.Pinned.Stowage, r.Pinned.Baseline)
	return nil
}
