package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"stowage.dev/stowage/internal/sandbox"
)

// leadersMetric has, for each component with a standby, a metric that only its leader reports.
var leadersMetric = map[sandbox.Component]string{
	sandbox.Scheduler:  "stowage_scheduler_waiting_pods",
	sandbox.Controller: "stowage_rollout_desired_pods",
	sandbox.Autoscaler: "stowage_autoscaler_group_nodes",
}

// pidOf goes by the record of the sandbox's supervisor, which is this process.
func (c *cluster) pidOf(process sandbox.Component) (int, error) {
	state, err := c.running.Dir.State()
	if err != nil {
		return 0, err
	}
	if state.PIDs[process] <= 0 {
		return 0, fmt.Errorf("%s is not running", process)
	}
	return state.PIDs[process], nil
}

func (c *cluster) signal(process sandbox.Component, signal syscall.Signal) (pid int, err error) {
	if pid, err = c.pidOf(process); err != nil {
		return 0, err
	}
	return pid, syscall.Kill(pid, signal)
}

// awaitRestart waits until another process has taken the place of one.
func (c *cluster) awaitRestart(ctx context.Context, process sandbox.Component, old int) error {
	return eventually(ctx, func(context.Context) error {
		pid, err := c.pidOf(process)
		if pid == old {
			return fmt.Errorf("%s has not ended", process)
		}
		return err
	})
}

// leaderAmong fails if none of the replicas leads.
func (c *cluster) leaderAmong(ctx context.Context, component sandbox.Component, replicas []sandbox.Component) (sandbox.Component, error) {
	errs := fmt.Errorf("none of %v leads", replicas)
	for _, replica := range replicas {
		gauges, err := c.scrape(ctx, replica)
		if _, leads := gauges[leadersMetric[component]]; leads {
			return replica, nil
		}
		errs = errors.Join(errs, err)
	}
	return "", errs
}

// scrape returns the first series of each gauge.
func (c *cluster) scrape(ctx context.Context, replica sandbox.Component) (map[string]float64, error) {
	response, err := c.get(ctx, c.urls[replica.Metrics()]+"/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	gauges := map[string]float64{}
	for name, family := range families {
		if series := family.GetMetric(); len(series) > 0 {
			gauges[name] = series[0].GetGauge().GetValue()
		}
	}
	return gauges, err
}

func (c *cluster) apiServerReady(ctx context.Context) error {
	response, err := c.get(ctx, c.urls[sandbox.APIServer]+"/readyz")
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (c *cluster) get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.web.Do(request)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answers %s", url, response.Status), response.Body.Close())
	}
	return response, err
}
