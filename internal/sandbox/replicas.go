package sandbox

import (
	"slices"
	"strings"
	"time"
)

const (
	twinSuffix    = "-twin"
	metricsSuffix = "-metrics"
)

// replicated are the components that run twice under [Config.Lease].
var replicated = []Component{Scheduler, Controller, Autoscaler}

// Replicas names the processes of a component under [Config.Lease]. Either may lead.
func (c Component) Replicas() []Component { return []Component{c, c + twinSuffix} }

// program is the component that a replica is one of.
func (c Component) program() Component { return Component(strings.TrimSuffix(string(c), twinSuffix)) }

// Metrics is the key of the URL under which a replica serves /metrics.
func (c Component) Metrics() Component {
	if c.program() == Scheduler {
		return c
	}
	return c + metricsSuffix
}

func (c Config) replicasOf(component Component) []Component {
	if c.Lease == 0 || !slices.Contains(replicated, component) {
		return []Component{component}
	}
	return component.Replicas()
}

// replicaPorts are the keys of the URLs that only a replicated sandbox has.
func (c Config) replicaPorts() (secure, plain []Component) {
	if c.Lease == 0 {
		return nil, nil
	}
	for _, replica := range slices.Concat(Controller.Replicas(), Autoscaler.Replicas()) {
		plain = append(plain, replica.Metrics())
	}
	return []Component{Scheduler + twinSuffix, Controller + twinSuffix}, plain
}

// replicaFlags override those of a component that runs alone. There is no Service
// for the webhook, so each controller names its own address once it leads.
func (s *Sandbox) replicaFlags(replica Component) []string {
	lease := s.config.Lease
	if lease == 0 || !slices.Contains(replicated, replica.program()) {
		return nil
	}
	flags := electionFlags(lease, lease*5/8, min(lease/8, 2*time.Second))
	if replica.program() != Scheduler {
		flags = append(flags, "--metrics-address="+addressOf(s.urls[replica.Metrics()]))
	}
	return flags
}

func electionFlags(lease, renewDeadline, retryPeriod time.Duration) []string {
	return []string{
		"--leader-elect",
		"--leader-elect-lease-duration=" + lease.String(),
		"--leader-elect-renew-deadline=" + renewDeadline.String(),
		"--leader-elect-retry-period=" + retryPeriod.String(),
	}
}
