package openstack

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

// Nodes is told when workers come and go. A call is repeated until it succeeds,
// and perhaps once more after a restart. Those for one server come in order.
type Nodes interface {
	// Join is for a server that has booted, and again when the driver changes.
	Join(ctx context.Context, server Server, flavor Flavor) error
	// Report is for a server that has joined, when its inventory is due.
	Report(ctx context.Context, server Server, flavor Flavor) error
	// Leave is for a server that has been deleted. It may never have joined.
	Leave(ctx context.Context, server Server) error
}

// step is how far a server has come, as far as [Nodes] knows.
type step int

const (
	ordered step = iota
	joined
	reported
	left
)

const (
	callsAtOnce  = 32
	callPatience = 10 * time.Second
	retryAfter   = 500 * time.Millisecond
)

// notice is a call that is due.
type notice struct {
	step   step
	server Server
	flavor Flavor
}

// Run keeps nodes informed until ctx ends. The APIs work without it.
func (c *Cloud) Run(ctx context.Context, nodes Nodes) {
	for ctx.Err() == nil {
		var wake <-chan time.Time
		due := read(c, func(s *state, now time.Time) []notice {
			if next, ok := s.nextEvent(now); ok {
				wake = time.After(next.Sub(now))
			}
			return s.notices(now)
		})
		if err := c.deliver(ctx, nodes, due); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Retrying")
			wake = time.After(retryAfter)
		}
		select {
		case <-ctx.Done():
		case <-c.changed:
		case <-wake:
		}
	}
}

// deliver makes all the calls, records those that succeed, and returns the first error.
func (c *Cloud) deliver(ctx context.Context, nodes Nodes, due []notice) error {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	succeeded := make([]bool, len(due))
	for i, n := range due {
		calls.Go(func() error {
			err := n.tell(ctx, nodes)
			succeeded[i] = err == nil
			return err
		})
	}
	callErr := calls.Wait()
	if err := c.transact(func(s *state, _ time.Time) bool {
		for i, n := range due {
			if succeeded[i] {
				s.record(n)
			}
		}
		return slices.Contains(succeeded, true)
	}); err != nil {
		return err
	}
	return callErr
}

func (n notice) tell(ctx context.Context, nodes Nodes) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	switch n.step {
	case joined:
		return nodes.Join(ctx, n.server, n.flavor)
	case reported:
		return nodes.Report(ctx, n.server, n.flavor)
	}
	return nodes.Leave(ctx, n.server)
}

func (s *state) notices(now time.Time) (due []notice) {
	for _, server := range s.Leaving {
		due = append(due, notice{step: left, server: server})
	}
	for _, g := range s.Groups {
		flavor, _ := s.flavor(g.Flavor) // a group without one has no servers
		for _, m := range g.Machines {
			switch {
			case g.Role == roleMaster || !m.isNode(now):
			case m.Told == ordered, m.Told == joined && !m.Reports.IsZero() && !now.Before(m.Reports):
				due = append(due, notice{m.Told + 1, s.server(g, m, now), flavor})
			}
		}
	}
	return due
}

func (s *state) record(n notice) {
	if n.step == left {
		s.Leaving = slices.DeleteFunc(s.Leaving, func(server Server) bool { return server.ID == n.server.ID })
	} else if g := s.group(n.server.Group); g != nil && n.server.Driver == s.Settings.Driver {
		if i := slices.IndexFunc(g.Machines, func(m *machine) bool { return m.ID == n.server.ID }); i >= 0 {
			g.Machines[i].Told = n.step
		}
	}
}

// nextEvent is when the clock alone may next change something.
func (s *state) nextEvent(now time.Time) (next time.Time, ok bool) {
	consider := func(t time.Time) {
		if t.After(now) && (!ok || t.Before(next)) {
			next, ok = t, true
		}
	}
	for _, t := range s.Queue {
		consider(t.Due)
	}
	for _, g := range s.Groups {
		consider(s.nextPoll(g))
		for _, m := range g.Machines {
			consider(m.Boots)
			consider(m.Reports)
		}
	}
	return next, ok
}
