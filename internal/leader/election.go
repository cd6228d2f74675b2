package leader

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	clientelection "k8s.io/client-go/tools/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Election is that among the replicas of a component that is built on a manager.
type Election struct {
	Fence
	enabled bool
	timings Timings
}

// AddFlags adds kube-scheduler's, with its defaults.
func (e *Election) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&e.enabled, "leader-elect", true, "Elect a leader among replicas")
	flags.DurationVar(&e.timings.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits for a silent leader")
	flags.DurationVar(&e.timings.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it exits")
	flags.DurationVar(&e.timings.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "How often the lease is renewed, or asked for")
}

func (t Timings) check() error {
	if t.RetryPeriod <= 0 || t.RenewDeadline.Seconds() <= clientelection.JitterFactor*t.RetryPeriod.Seconds() || t.LeaseDuration.Truncate(time.Second) <= t.RenewDeadline {
		return fmt.Errorf("--leader-elect-lease-duration (%s, in whole seconds) must be above --leader-elect-renew-deadline (%s), "+
			"and that above %v times a positive --leader-elect-retry-period (%s)", t.LeaseDuration, t.RenewDeadline, clientelection.JitterFactor, t.RetryPeriod)
	}
	return nil
}

// NewManager returns a manager that stands for the lease which the options
// name, and all of whose clients are behind the fence.
func (e *Election) NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	if !e.enabled {
		return manager.New(config, options)
	}
	if err := e.timings.check(); err != nil {
		return nil, err
	}
	fenced, lock := rest.CopyConfig(config), &fencedLock{fence: &e.Fence, length: e.timings.term()}
	fenced.Dial = e.Dial
	options.LeaderElection, options.LeaderElectionReleaseOnCancel, options.LeaderElectionResourceLockInterface = true, true, lock
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &e.timings.LeaseDuration, &e.timings.RenewDeadline, &e.timings.RetryPeriod
	mgr, err := manager.New(fenced, options)
	if err != nil {
		return nil, err
	}
	// The lock records its events through the manager, which does not use it before it starts.
	lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(config), mgr, leaderelection.Options{
		LeaderElection: true, LeaderElectionNamespace: options.LeaderElectionNamespace, LeaderElectionID: options.LeaderElectionID, RenewDeadline: e.timings.RenewDeadline,
	})
	return mgr, err
}
