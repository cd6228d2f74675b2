package command

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
)

// isolate keeps the scheduler off the network. Building it asks the server which
// events it takes, and does without an answer; no client dials for this scheme.
func isolate(opts *options.Options) {
	opts.Master, opts.SecureServing.BindPort = "none://nowhere", 0
}

// checkElection finds the timings that pass validation, and stop the scheduler once it runs.
func checkElection(election *leaderelection.LeaderElectionConfig) error {
	if election == nil {
		return nil
	}
	election.Callbacks = leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}}
	if _, err := leaderelection.NewLeaderElector(*election); err != nil {
		return fmt.Errorf("leaderElection: %w (%s)", err, timingsOf(election))
	}
	return nil
}

func timingsOf(election *leaderelection.LeaderElectionConfig) string {
	return fmt.Sprintf("leaseDuration %s, renewDeadline %s, retryPeriod %s, JitterFactor %v",
		election.LeaseDuration, election.RenewDeadline, election.RetryPeriod, leaderelection.JitterFactor)
}

// printVerdict puts a fault on stdout, where a caller finds it apart from the log.
func printVerdict(stdout io.Writer, fault error) error {
	if fault == nil {
		return nil
	}
	fmt.Fprintln(stdout, fault)
	return errors.New("the scheduler would not start")
}
