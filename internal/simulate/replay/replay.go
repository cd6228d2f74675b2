// Package replay runs a trace of pods against node groups by its timestamps,
// under the autoscaler's decisions and under a baseline's, and accounts for both.
package replay

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
)

// DefaultBootTime is about what a cloud takes to deliver a node with its drivers.
const DefaultBootTime = 5 * time.Minute

// Options hold for both autoscalers.
type Options struct {
	// BootTime is that of the groups that state none.
	BootTime time.Duration
	Timers   decide.Timers
	// Progress, if not nil, is called each time a pod ends in any run, and never concurrently.
	Progress func(done, total int)
	// Record asks for the result's Demand and each outcome's Timeline.
	Record bool
}

// Result is the output of `stowage simulate --autoscale -o json`.
type Result struct {
	Groups int `json:"groups"`
	// Pods counts those that were replayed. Unfit is the others.
	Pods  int    `json:"pods"`
	Unfit *Unfit `json:"unfit,omitempty"`
	// FloorGPUHours is the demand itself: each pod's cards for as long as it runs.
	FloorGPUHours float64 `json:"floorGPUHours"`
	// Demand is the floor over time, in cards, as if no pod had waited.
	Demand Series `json:"-"`
	// Every pod may be evicted in Movable, and none in Pinned.
	Movable Comparison `json:"movable"`
	Pinned  Comparison `json:"pinned"`
}

// Unfit is the pods that no group's node could run.
type Unfit struct {
	Pods int `json:"pods"`
	// First explains the first of them.
	First string `json:"first"`
}

// Comparison is the same replay under both autoscalers.
type Comparison struct {
	Stowage  Outcome `json:"stowage"`
	Baseline Outcome `json:"baseline"`
	// ExcessSavedPercent is how much of what the baseline pays above the floor
	// Stowage does not. It is absent if the baseline pays nothing above it.
	ExcessSavedPercent *float64 `json:"excessSavedPercent,omitempty"`
}

// Outcome is how one run went. A node is paid for from its purchase to its removal.
type Outcome struct {
	GPUHours float64 `json:"gpuHours"`
	CPUHours float64 `json:"cpuHours"`
	// Cost is absent unless every group has a price.
	Cost        *float64 `json:"cost,omitempty"`
	NodesBought int      `json:"nodesBought"`
	Evictions   int      `json:"evictions"`
	WaitSeconds Waits    `json:"waitSeconds"`
	Timeline    Timeline `json:"-"`
}

// Waits is how long the pods were without a node, after evictions too.
type Waits struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
}

// Run replays the trace four times. A pod comes when it was created, and once
// it has a node runs for as long as it lived, so that waiting saves nothing.
func Run(ctx context.Context, groups []input.Group, trace []input.TimedPod, options Options) (*Result, error) {
	s, err := newScenario(ctx, groups, trace, options)
	if err != nil {
		return nil, err
	}
	result := &Result{Groups: len(groups), Pods: len(s.tasks), Unfit: s.unfit}
	for _, t := range s.tasks {
		result.FloorGPUHours += float64(t.size.gpu) / placement.WholeCard * t.lifetime.Hours()
	}
	if s.record {
		result.Demand = s.demand()
	}
	comparisons := map[*Comparison]bool{&result.Movable: true, &result.Pinned: false}
	ended := counter(options.Progress, 2*len(comparisons)*len(s.tasks))
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for c, movable := range comparisons {
		for outcome, scaler := range map[*Outcome]autoscaler{&c.Stowage: stowage{}, &c.Baseline: newBaseline(s)} {
			runs.Go(func() (err error) {
				*outcome, err = s.play(ctx, scaler, movable, ended)
				return err
			})
		}
	}
	if err := runs.Wait(); err != nil {
		return nil, err
	}
	for c := range comparisons {
		const noise = 1e-6
		if excess := c.Baseline.GPUHours - result.FloorGPUHours; excess > noise {
			c.ExcessSavedPercent = new(100 * (c.Baseline.GPUHours - c.Stowage.GPUHours) / excess)
		}
	}
	return result, nil
}

func counter(report func(done, total int), total int) func() {
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if done++; report != nil {
			report(done, total)
		}
	}
}

// summarize takes percentiles by nearest rank.
func summarize(waits []time.Duration) (w Waits) {
	if len(waits) == 0 {
		return w
	}
	slices.Sort(waits)
	for _, wait := range waits {
		w.Mean += wait.Seconds()
	}
	at := func(percent int) float64 { return waits[(len(waits)*percent+99)/100-1].Seconds() }
	return Waits{w.Mean / float64(len(waits)), at(50), at(95), at(99), at(100)}
}
