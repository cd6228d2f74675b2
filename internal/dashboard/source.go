package dashboard

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/whatif"
)

const (
	// heartbeat is how often the cluster is asked whether it is there. A watch that has gone silent looks like a quiet cluster.
	heartbeat = 2 * time.Second
	// longestRead bounds the first reading of a large cluster.
	longestRead = 3 * time.Minute
)

// source keeps a mirror of the cluster, and knows whether that is current.
type source struct {
	begin func()
	// tried is closed once there is a mirror or an outage.
	tried   chan struct{}
	changes atomic.Uint64
	link    atomic.Pointer[link]

	mu         sync.Mutex
	last       *state
	accountant occupancy.Accountant
}

// link has the last mirror also during an outage.
type link struct {
	mirror *mirror
	outage *outage
}

type outage struct {
	Since time.Time
	Cause error
}

func newSource(ctx context.Context, config *rest.Config) *source {
	s := &source{tried: make(chan struct{})}
	s.link.Store(&link{})
	tried := sync.OnceFunc(func() { close(s.tried) })
	s.begin = sync.OnceFunc(func() {
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			s.link.Store(s.check(ctx, config, *s.link.Load()))
			tried()
		}, heartbeat)
	})
	return s
}

func (s *source) awaitFirstTry(ctx context.Context) error {
	s.begin()
	select {
	case <-s.tried:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *source) present() (*mirror, *outage) {
	l := s.link.Load()
	return l.mirror, l.outage
}

// check reads the cluster anew after an outage, since the old watches may back off for half a minute more.
func (s *source) check(ctx context.Context, config *rest.Config, last link) *link {
	next, err := last.mirror, error(nil)
	if next != nil && last.outage == nil {
		err = next.direct.List(ctx, &v1alpha1.NodeInventoryList{}, client.Limit(1))
	} else {
		next, err = s.connect(ctx, config)
	}
	switch {
	case err != nil && last.outage != nil:
		return &link{last.mirror, &outage{last.outage.Since, err}}
	case err != nil:
		return &link{last.mirror, &outage{time.Now(), err}}
	case last.mirror != nil && last.mirror != next:
		last.mirror.stop()
	}
	return &link{mirror: next}
}

func (s *source) connect(ctx context.Context, config *rest.Config) (*mirror, error) {
	m, err := newMirror(ctx, config, func() { s.changes.Add(1) })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	if err := s.fill(ctx, m); err != nil {
		m.stop()
		return nil, err
	}
	return m, nil
}

func (s *source) fill(ctx context.Context, m *mirror) error {
	// Small requests come first, or a lasting refusal would have the cluster listed in vain at each heartbeat.
	for _, list := range []client.ObjectList{&v1alpha1.NodeInventoryList{}, &corev1.NodeList{}} {
		if err := m.try(ctx, list); meta.IsNoMatchError(err) {
			return fmt.Errorf("this cluster does not have Stowage's resources; check --kubeconfig and --context: %w", err)
		} else if err != nil {
			return err
		}
	}
	// The largest kind is under way while the others are read.
	if _, err := m.watch(ctx, &corev1.PodList{}); err != nil {
		return err
	}
	// This waits without the lock that the pages need.
	if _, err := whatif.ReadOccupancy(ctx, m); err != nil {
		return err
	}
	_, err := s.state(ctx, m)
	return err
}

// state is shared by all pages until the cluster changes.
func (s *source) state(ctx context.Context, m *mirror) (*state, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changes := s.changes.Load(); s.last == nil || s.last.mirror != m || s.last.changes != changes || s.last.isWorthAnotherTry() {
		next, err := readState(ctx, m, &s.accountant)
		if err != nil {
			return nil, err
		}
		s.last, next.changes = next, changes
	}
	return s.last, nil
}
