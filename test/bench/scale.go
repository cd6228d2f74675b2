package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// scale runs the scheduler through a backlog, and through one ten times the size.
func (b *bench) scale(ctx context.Context) error {
	const rounds, podsPerNode, targetRatio = 3, 4, 1.5
	scheduler, buildErr := b.build(ctx, "stowage.dev/stowage/cmd/stowage-control")
	nodes, pods, traceErr := b.readTrace("default")
	if err := errors.Join(buildErr, traceErr); err != nil {
		return err
	}
	type size struct {
		nodes                                int
		starting, millis, cpuMillis, peakMBs []float64
	}
	small, large := &size{nodes: 500}, &size{nodes: 5000}
	for round := range rounds {
		for _, s := range []*size{small, large} {
			load, err := b.newBacklog(nodes.drawn("node", s.nodes), pods.drawn("pod", s.nodes*podsPerNode), true)
			if err != nil {
				return err
			}
			result, err := b.race(ctx, runScheduler(scheduler, "scheduler"), load)
			if err != nil {
				return fmt.Errorf("%d nodes: %w", s.nodes, err)
			}
			fmt.Fprintf(os.Stderr, "Round %d, %d nodes: %.1f s\n", round+1, s.nodes, result.last.Seconds())
			// Counting the start would slow the small cluster most, and flatter the ratio.
			binding, count := result.last-result.first, float64(len(load.pods))
			s.starting = append(s.starting, result.first.Seconds())
			s.millis = append(s.millis, 1000*binding.Seconds()/count)
			s.cpuMillis = append(s.cpuMillis, 1000*result.cpu.Seconds()/count)
			s.peakMBs = append(s.peakMBs, result.megabytes)
		}
	}
	fmt.Printf("Median of %d runs\n%6s %7s %16s %9s %13s %8s\n", rounds, "nodes", "pods", "s to first bind", "ms a pod", "CPU-ms a pod", "peak MB")
	for _, s := range []*size{small, large} {
		fmt.Printf("%6d %7d %16.1f %9.2f %13.2f %8.0f\n",
			s.nodes, s.nodes*podsPerNode, median(s.starting), median(s.millis), median(s.cpuMillis), median(s.peakMBs))
	}
	slower, larger := median(large.millis)/median(small.millis), median(large.peakMBs)/median(small.peakMBs)
	fmt.Printf("At ten times the size, a pod takes %.2f times as long, and the scheduler %.1f times the memory.\n", slower, larger)
	b.expect(slower <= targetRatio, "a pod in %.1f times the time", targetRatio)
	b.expect(larger <= float64(large.nodes/small.nodes), "memory that grows no faster than the cluster, as Linux reports it")
	return nil
}
