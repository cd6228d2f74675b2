package main

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// simulation is one audited run of `stowage simulate`.
type simulation struct {
	atFullDemand, atEnd float64
	seconds, megabytes  float64
}

func (b *bench) simulate(ctx context.Context, nodes, pods table, policy string) (s simulation, err error) {
	var files [3]string
	for i, t := range []table{nodes, pods, {}} {
		if files[i], err = t.write(b.scratch); err != nil {
			return s, err
		}
	}
	cmd := exec.CommandContext(ctx, b.stowage, "simulate", "--nodes", files[0], "--pods", files[1], "--policy", policy, "--placements", files[2])
	began := time.Now()
	if err := execute(cmd); err != nil {
		return s, err
	}
	s.seconds = time.Since(began).Seconds()
	s.megabytes = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1e6
	if runtime.GOOS == "linux" {
		s.megabytes *= 1024 // it counts in KiB, and macOS in bytes
	}
	placements, err := readTable(files[2])
	if err == nil {
		s.atFullDemand, s.atEnd, err = replay(nodes, pods, placements)
	}
	return s, err
}

// packing is the experiment of Weng et al., whose repository gives the published figures.
func (b *bench) packing(ctx context.Context) error {
	const seeds, tolerance = 10, 0.6
	policies := []string{"stowage", "fgd", "best-fit"}
	fmt.Printf("Percent of cards allocated when demand reaches 100%%, mean of %d seeds\n", seeds)
	fmt.Printf("%-12s %18s %20s %20s\n", "", "stowage (target)", "fgd (published)", "best-fit (published)")
	for _, mix := range []struct {
		name                 string
		target, fgd, bestFit float64
	}{
		{"default", 95.8, 95.23, 92.86},
		{"cpu250", 95.0, 93.20, 91.21},
		{"gpushare100", 88.0, 86.64, 84.62},
		{"gpuspec33", 92.0, 87.84, 80.40},
		{"multigpu50", 97.3, 97.09, 95.62},
	} {
		nodes, pods, err := b.readTrace(mix.name)
		if err != nil {
			return err
		}
		var runs [3][seeds]simulation
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.NumCPU())
		for p, policy := range policies {
			for seed := range seeds {
				group.Go(func() (err error) {
					runs[p][seed], err = b.simulate(ctx, nodes, pods.arrivals(nodes.cards(), seed+1), policy)
					return err
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		var means [3]float64
		for p := range runs {
			for _, run := range runs[p] {
				means[p] += run.atFullDemand / seeds
			}
		}
		fmt.Printf("%-12s %11.2f (%.1f) %12.2f (%.2f) %12.2f (%.2f)\n", mix.name, means[0], mix.target, means[1], mix.fgd, means[2], mix.bestFit)
		b.expect(means[0] >= mix.target, "stowage on %s", mix.name)
		b.expect(math.Abs(means[1]-mix.fgd) <= tolerance, "fgd on %s", mix.name)
		b.expect(math.Abs(means[2]-mix.bestFit) <= tolerance, "best-fit on %s", mix.name)
	}
	return nil
}

// simulateSpeed times the whole command, from reading the files to writing the placements.
func (b *bench) simulateSpeed(ctx context.Context) error {
	const podCount, rounds = 10_800, 3
	nodes, pods, err := b.readTrace("default")
	if err != nil {
		return err
	}
	fmt.Printf("Median of %d runs\n%-9s %7s %7s %8s %7s %6s\n", rounds, "policy", "nodes", "pods", "seconds", "pods/s", "MB")
	measure := func(policy string, scale int) (seconds, megabytes float64, err error) {
		fleet, arrivals := nodes.renamed("node", slices.Repeat(nodes.rows, scale)), pods.drawn("pod", podCount*scale)
		var times, sizes []float64
		for range rounds {
			run, err := b.simulate(ctx, fleet, arrivals, policy)
			if err != nil {
				return 0, 0, err
			}
			times, sizes = append(times, run.seconds), append(sizes, run.megabytes)
		}
		seconds, megabytes = median(times), median(sizes)
		fmt.Printf("%-9s %7d %7d %8.2f %7.0f %6.0f\n", policy, len(fleet.rows), len(arrivals.rows), seconds, float64(len(arrivals.rows))/seconds, megabytes)
		return seconds, megabytes, nil
	}
	if _, _, err := measure("fgd", 1); err != nil {
		return err
	}
	seconds, megabytes, err := measure("stowage", 1)
	if err != nil {
		return err
	}
	tenfold, _, err := measure("stowage", 10)
	if err != nil {
		return err
	}
	fmt.Printf("Ten times the nodes and pods take %.1f times as long.\n", tenfold/seconds)
	b.expect(podCount/seconds >= 3000, "3,000 pods/s")
	b.expect(megabytes < 500, "under 500 MB")
	b.expect(tenfold <= 15*seconds, "ten times the size in 15 times the time")
	return nil
}
