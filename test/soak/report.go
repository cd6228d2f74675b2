package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/test/audit"
)

// count is a line of the report. A run in which one that is needed stays 0 has proved nothing about its check.
type count struct {
	what   string
	number int
	needed bool
}

func (s *soak) counts() []count {
	_, t := s.history.Progress()
	counts := []count{
		{"writes audited", t.Changes, true},
		{"grants of cards", t.CardGrants, true},
		{"  while another was known to have failed", t.GrantsBesideFailures, false},
		{"grants of cores", t.CoreGrants, true},
		{"grants under a quota", t.QuotaGrants, true},
		{fmt.Sprintf("  over one that was just lowered, %s before at most", t.LatestGrant.Round(100*time.Millisecond)), t.LateGrants, false},
		{"pods that a quota refused", t.QuotaRefusals, true},
		{"pods preempted", t.Preemptions, false},
		{"updates of Rollouts finished", t.UpdatesFinished, true},
		{"ready pods that Rollouts removed", t.Removals, true},
		{"  with the last of the budget", t.TightRemovals, true},
		{"nodes bought", t.NodesBought, true},
		{"nodes removed", t.NodesRemoved, false}, // checked once the cluster is empty
		{"pods evicted by drains", t.Evictions, false},
	}
	for _, account := range []manifests.Account{manifests.Scheduler, manifests.Controller, manifests.Autoscaler} {
		counts = append(counts, count{"takeovers of " + string(account), t.Takeovers[string(account)], !s.spare})
	}
	return counts
}

func (s *soak) exercised() (err error) {
	for _, c := range s.counts() {
		if c.needed && c.number == 0 {
			err = errors.Join(err, fmt.Errorf("there have been no %s", c.what))
		}
	}
	return err
}

func (s *soak) report(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintf(w, "\nSeed %d: %s of faults, %s to converge, %s to shrink.\n\n",
		s.seed, s.storm.Round(time.Second), s.convergence.Round(time.Second), s.emptying.Round(time.Second))
	for _, kind := range s.kinds() {
		fmt.Fprintf(w, "%s\t%d\n", kind.name, s.saboteur.caused[kind.name])
	}
	fmt.Fprintf(w, "\nsteps of churn\t%d\n", s.churn.steps)
	for _, c := range s.counts() {
		fmt.Fprintf(w, "%s\t%d\n", c.what, c.number)
	}
	fmt.Fprintln(w, "\nmedians by quarter\tprocesses\tgoroutines\tlive heap in MiB")
	for _, replica := range slices.Sorted(maps.Keys(s.footprints)) {
		f := s.footprints[replica]
		fmt.Fprintf(w, "%s\t%d\t%.0f\t%.1f\n", replica, f.lives, audit.QuartersOf(f.goroutines), audit.QuartersOf(f.heapMiB))
	}
	fmt.Fprintln(w)
}
