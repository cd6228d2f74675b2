// Package sandbox runs a whole Kubernetes control plane from one binary: real
// etcd, kube-apiserver and kube-controller-manager, and Stowage's own components,
// each a supervised child process on loopback. Only the nodes and their cloud are simulated.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"stowage.dev/stowage/internal/dashboard"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// startPatience is far above the usual seconds, for machines that are busy.
const startPatience = 3 * time.Minute

// DefaultScaleDownAfter is the autoscaler's own default.
const DefaultScaleDownAfter = 10 * time.Minute

// Config says how to run a sandbox.
type Config struct {
	Dir Dir
	// Executable is a binary that handles [ChildCommand]. The default is this one.
	Executable string
	// EmulatedVersion, such as 1.34, makes the API server act as an older one.
	EmulatedVersion string
	// WithoutStowage leaves Stowage to be installed, beside a kube-scheduler.
	WithoutStowage bool
	// ScaleDownAfter is how long the autoscaler keeps an unneeded node. The default is [DefaultScaleDownAfter].
	ScaleDownAfter time.Duration
	// AutoscalerFlags follow the sandbox's own, and so override those that cannot be repeated.
	// With --nodes among them, only those groups are managed.
	AutoscalerFlags []string
	// Lease, if set, runs the scheduler, the controller and the autoscaler twice each,
	// with metrics. A standby takes over from a leader that has been silent for so long.
	Lease time.Duration
	// CloudDriver is that of a folder that has no cloud yet. The default is magnum-cluster-api.
	CloudDriver openstack.Driver
	// Notify, if set, is told of what goes wrong while the sandbox runs. A detached one logs that.
	Notify func(message string) `json:"-"`
}

// Sandbox is a running control plane, supervised by this process.
type Sandbox struct {
	Dir    Dir
	config Config

	lock           *os.File
	urls           map[Component]string
	dashboardToken string
	processes      []process // in order of starting
	// troubled ends when a component keeps crashing, which fails a start.
	troubled context.Context
	giveUp   context.CancelCauseFunc

	pidsMu sync.Mutex
	pids   map[Component]int
}

// Start runs a sandbox, and returns once it schedules pods. It has the nodes
// that its folder had; see [Dir.Furnish].
func Start(ctx context.Context, config Config) (*Sandbox, error) {
	s, err := open(config)
	if err != nil {
		return nil, err
	}
	// The cloud needs nothing to start, so it does while the others wait for etcd.
	s.supervise(OpenStack)
	if err := s.startAPIServer(ctx); err != nil {
		return nil, err
	}
	s.supervise(ControllerManager)
	s.supervise(Nodes)
	if err := errors.Join(s.superviseInstalled(), s.serveDashboard()); err != nil {
		s.Stop()
		return nil, err
	}
	steps := []readiness{{ControllerManager, s.controllersReady}, {OpenStack, s.cloudReady}}
	if !config.WithoutStowage {
		steps = append(steps, []readiness{
			{Scheduler, s.answers(Scheduler, "/readyz")}, {Extender, s.answers(Extender, "/version")},
			{Gateway, s.answers(Gateway, "/readyz")}, {Controller, s.admissionReady},
		}...)
	}
	for _, step := range steps {
		if err := s.await(ctx, step.component, step.ready); err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

// readiness is how to tell that a component works.
type readiness struct {
	component Component
	ready     func(context.Context) error
}

// StartAPIServer runs only etcd and the API server, with Stowage's resources, roles and policies
// unless the configuration is without them.
func StartAPIServer(ctx context.Context, config Config) (*Sandbox, error) {
	s, err := open(config)
	if err != nil {
		return nil, err
	}
	if err := s.startAPIServer(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// startAPIServer stops the sandbox if it fails.
func (s *Sandbox) startAPIServer(ctx context.Context) error {
	for _, step := range []readiness{{Etcd, s.etcdListens}, {APIServer, s.bootstrap}} {
		s.supervise(step.component)
		if err := s.await(ctx, step.component, step.ready); err != nil {
			s.Stop()
			return err
		}
	}
	return nil
}

func open(config Config) (_ *Sandbox, err error) {
	path, err := filepath.Abs(string(config.Dir))
	if err != nil {
		return nil, err
	}
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	s := &Sandbox{Dir: Dir(path), config: config, pids: map[Component]int{Supervisor: os.Getpid()}}
	s.troubled, s.giveUp = context.WithCancelCause(context.Background())
	if err := s.Dir.prepare(); err != nil {
		return nil, err
	}
	if s.lock, err = s.Dir.lock(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.lock.Close()
		}
	}()

	last, err := s.Dir.State()
	if errors.Is(err, fs.ErrNotExist) {
		last = &State{}
	} else if err != nil {
		return nil, err
	}
	if s.urls, err = chooseURLs(config, last.URLs); err != nil {
		return nil, err
	}
	if s.dashboardToken, err = keepSecret(s.Dir.dashboardToken()); err != nil {
		return nil, err
	}
	s.urls[Dashboard] = dashboard.URL(addressOf(s.urls[Dashboard]), s.dashboardToken)
	if err := s.Dir.save(&State{formatVersion, s.urls, s.pids}); err != nil {
		return nil, err
	}
	return s, errors.Join(s.Dir.writeCredentials(s.urls[APIServer]), s.Dir.writeCloudCredentials(s.urls[Keystone]))
}

// Wait returns nil when ctx ends, and an error if the sandbox's folder is
// removed first, since nobody could then find the sandbox to stop it.
func (s *Sandbox) Wait(ctx context.Context) error {
	for s.ownsDir() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
	return fmt.Errorf("%s has been removed", s.Dir)
}

func (s *Sandbox) ownsDir() bool {
	held, heldErr := s.lock.Stat()
	present, presentErr := os.Stat(s.Dir.path(lockFile))
	return heldErr == nil && presentErr == nil && os.SameFile(held, present)
}

// Stop ends the components, the last started first, and keeps the state.
func (s *Sandbox) Stop() {
	for _, p := range slices.Backward(s.processes) {
		p.stop()
		<-p.gone
	}
	s.recordPID(Supervisor, 0)
	_ = s.lock.Close()
}

// recordPID keeps sandbox.json current. A pid of 0 removes the component.
func (s *Sandbox) recordPID(component Component, pid int) {
	s.pidsMu.Lock()
	defer s.pidsMu.Unlock()
	if s.pids[component] = pid; pid == 0 {
		delete(s.pids, component)
	}
	if !s.ownsDir() {
		return // another sandbox may have it by now
	}
	if err := s.Dir.save(&State{formatVersion, s.urls, s.pids}); err != nil {
		s.config.Notify(err.Error())
	}
}

// await repeats a check until it passes.
func (s *Sandbox) await(ctx context.Context, component Component, check func(context.Context) error) error {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var last error
	for {
		err := check(patient)
		if err == nil {
			return nil
		} else if last == nil || patient.Err() == nil { // the deadline's own error says nothing
			last = err
		}
		select {
		case <-s.troubled.Done():
			return context.Cause(s.troubled)
		case <-patient.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fmt.Errorf("%s is not ready after %s (%w); see %s", component, startPatience, last, s.Dir.Log(component))
		case <-time.After(100 * time.Millisecond):
		}
	}
}
