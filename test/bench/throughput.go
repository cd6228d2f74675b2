package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

func (b *bench) throughput(ctx context.Context) error {
	const rounds, pendingPods = 3, 5000
	stock, stockErr := b.build(ctx, "k8s.io/kubernetes/cmd/kube-scheduler")
	ours, oursErr := b.build(ctx, "stowage.dev/stowage/cmd/stowage-control")
	nodes, trace, traceErr := b.readTrace("default")
	if err := errors.Join(stockErr, oursErr, traceErr); err != nil {
		return err
	}
	contenders := []struct {
		name string
		// shares says whether the pods ask for Stowage's resources, or for a node-level one.
		shares bool
		bind   binder
	}{
		{"kube-scheduler", false, runScheduler(stock)},
		{"stowage", true, runScheduler(ours, "scheduler")},
		{"bare Bindings", false, postBindings},
	}
	seconds, events := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			load, err := b.newBacklog(nodes, trace.drawn("pod", pendingPods), c.shares)
			if err != nil {
				return err
			}
			result, err := b.race(ctx, c.bind, load)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "Round %d, %s: %.1f s\n", round+1, c.name, result.last.Seconds())
			seconds[i], events[i] = append(seconds[i], result.last.Seconds()), append(events[i], float64(result.events))
		}
	}
	fmt.Printf("From starting the scheduler until %d pods are bound, median of %d runs\n%-15s %8s %7s %15s\n",
		pendingPods, rounds, "", "seconds", "pods/s", "events by then")
	for i, c := range contenders {
		fmt.Printf("%-15s %8.1f %7.0f %15.0f\n", c.name, median(seconds[i]), pendingPods/median(seconds[i]), median(events[i]))
	}
	speedup := median(seconds[0]) / median(seconds[1])
	fmt.Printf("Stowage is %.2f times as fast as kube-scheduler.\n", speedup)
	b.expect(median(events[1]) > pendingPods/2, "events recorded as pods are bound")
	b.expect(speedup >= 2, "twice kube-scheduler's rate")
	return nil
}
