// Command soak churns a sandbox's workloads while it breaks the control plane,
// and has every write audited. docs/reliability.md has the method and the figures.
//
//	go run ./test/soak --seed 1 --faults 500
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/internal/sandbox"
)

const (
	// shortLease keeps takeovers brief, and sparingLease outlasts any outage.
	shortLease, sparingLease = 4 * time.Second, 10 * time.Minute
	// patience bounds every wait. It is under the five minutes after which the scheduler retries a pod by itself.
	patience = 4 * time.Minute
)

type options struct {
	seed   uint64
	faults int
	spare  bool
}

func main() {
	// This binary is the sandbox's too, which spares linking Kubernetes twice.
	if len(os.Args) > 1 && os.Args[1] == sandbox.ChildCommand {
		os.Exit(sandbox.RunChild(os.Args[2:]))
	}
	var o options
	flags := pflag.NewFlagSet("soak", pflag.ExitOnError)
	flags.Uint64Var(&o.seed, "seed", 1, "Chooses the faults and the churn")
	flags.IntVar(&o.faults, "faults", len(faultKinds), "How many faults to cause; the first are one of each kind")
	flags.BoolVar(&o.spare, "spare", false, "Leave Stowage's processes alive throughout, and judge their memory and goroutines")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if kinds := len(o.kinds()); o.faults < kinds || flags.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "Give only flags, and at least %d --faults: one of each kind.\n", kinds)
		os.Exit(2)
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	log.SetFlags(log.Ltime | log.Lmicroseconds) // as in the components' logs
	if err := o.run(); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func (o options) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "stowage-soak-")
	if err != nil {
		return err
	}
	log.Printf("Starting a sandbox in %s", dir)
	if err := o.runIn(ctx, sandbox.Dir(dir)); err != nil {
		return fmt.Errorf("%w\nThe sandbox's state and logs are kept in %s", err, dir)
	}
	fmt.Println("No violation, and the cluster has converged.")
	return os.RemoveAll(dir)
}

func (o options) runIn(ctx context.Context, dir sandbox.Dir) error {
	lease := shortLease
	if o.spare {
		lease = sparingLease
	}
	c, err := startCluster(ctx, dir, lease)
	if err != nil {
		return err
	}
	defer c.stop()

	s := &soak{options: o, cluster: c, churn: newChurn(c, o.seed), saboteur: newSaboteur(c), footprints: footprints{}}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() { abort(c.history.Follow(ctx, c.etcd)) }()
	if err = s.run(ctx); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.report(os.Stdout)
	return err
}

// soak is one run.
type soak struct {
	options
	*cluster
	churn      *churn
	saboteur   *saboteur
	footprints footprints

	// These are how long each stage took.
	storm, convergence, emptying time.Duration
}

func (s *soak) run(ctx context.Context) (err error) {
	if err := s.churn.prepare(ctx); err != nil {
		return err
	}
	if s.storm, err = timed(ctx, "Churning, with faults", s.weather); err != nil {
		return err
	}
	if s.convergence, err = timed(ctx, "Waiting for the cluster to converge", s.converge); err != nil {
		return err
	}
	if s.emptying, err = timed(ctx, "Deleting the workloads, and waiting for the groups to shrink", s.empty); err != nil {
		return err
	}
	if _, tally := s.history.Progress(); tally.NodesRemoved == 0 {
		return errors.New("no node was removed, so that check has not been tried")
	}
	if s.spare {
		return s.footprints.flat()
	}
	return nil
}

func timed(ctx context.Context, what string, stage func(context.Context) error) (time.Duration, error) {
	log.Print(what)
	began := time.Now()
	err := stage(ctx)
	return time.Since(began), err
}

// weather churns until the faults are over, and every check has had its occasion.
func (s *soak) weather(ctx context.Context) error {
	var background sync.WaitGroup
	churning, calm := context.WithCancel(ctx)
	defer background.Wait()
	defer calm()
	background.Go(func() { s.churn.run(churning) })
	background.Go(func() { s.footprints.follow(churning, s.cluster) })
	if err := s.saboteur.run(ctx, s.options); err != nil {
		return err
	}
	if err := s.exercised(); err != nil {
		log.Printf("The faults are over, but the churn goes on:\n%v", err)
	}
	return eventually(ctx, func(context.Context) error { return s.exercised() })
}

func (s *soak) converge(ctx context.Context) error {
	if err := eventually(ctx, s.churn.liftLimits); err != nil {
		return err
	}
	return s.awaitAudit(ctx, s.history.Converged)
}

func (s *soak) empty(ctx context.Context) error {
	if err := eventually(ctx, s.churn.deleteWorkloads); err != nil {
		return err
	}
	return s.awaitAudit(ctx, s.history.Emptied)
}
