package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/test/audit"
)

const sampleInterval = 5 * time.Second

// footprint is the samples of one replica.
type footprint struct {
	goroutines, heapMiB []float64
	// lives counts the processes that they are of.
	lives   int
	started float64
}

type footprints map[sandbox.Component]*footprint

func (all footprints) follow(ctx context.Context, c *cluster) {
	for component := range leadersMetric {
		for _, replica := range component.Replicas() {
			all[replica] = &footprint{}
		}
	}
	for pause(ctx, sampleInterval) {
		for replica, f := range all {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			if gauges, err := c.scrape(brief, replica); err == nil { // it may be dead or frozen
				f.add(gauges)
			}
			cancel()
		}
	}
}

func (f *footprint) add(gauges map[string]float64) {
	f.goroutines, f.heapMiB = append(f.goroutines, gauges["go_goroutines"]), append(f.heapMiB, gauges["go_gc_heap_live_bytes"]/(1<<20))
	if started := gauges["process_start_time_seconds"]; started != f.started {
		f.lives, f.started = f.lives+1, started
	}
}

func (all footprints) flat() (errs error) {
	for replica, f := range all {
		if f.lives != 1 {
			errs = errors.Join(errs, fmt.Errorf("%s was to be spared, and has been %d processes", replica, f.lives))
		}
		for what, samples := range map[string][]float64{"number of goroutines": f.goroutines, "live heap": f.heapMiB} {
			if err := audit.QuartersOf(samples).Flat(); err != nil {
				errs = errors.Join(errs, fmt.Errorf("the %s of %s is not flat: %w", what, replica, err))
			}
		}
	}
	return errs
}
