package dashboard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/internal/why"
)

// explainWait is how long a page waits for explanations. Later ones come with its updates.
const explainWait = 500 * time.Millisecond

// explainer works in the background, since on a thousand nodes each pod takes a tenth of a second.
type explainer struct {
	lifetime context.Context
	// news counts what it has found.
	news atomic.Uint64

	mu    sync.Mutex
	found findings
	// done is closed when the last run has ended.
	done chan struct{}
}

// findings are by pod.
type findings struct {
	explanations map[types.UID]explained
	autoscaler   map[types.UID]string
	err          error
}

type explained struct {
	why.Explanation
	// changes is that of the state which it was made for.
	changes uint64
}

func newExplainer(lifetime context.Context) *explainer {
	e := &explainer{lifetime: lifetime, done: make(chan struct{})}
	close(e.done)
	return e
}

// explain returns the latest that it has, which for a pod may be nothing yet.
func (e *explainer) explain(s *state, pods []*corev1.Pod) findings {
	select {
	case <-e.begin(s, pods):
	case <-time.After(explainWait):
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return findings{maps.Clone(e.found.explanations), e.found.autoscaler, e.found.err}
}

// begin starts a run unless one is under way, and returns its end.
func (e *explainer) begin(s *state, pods []*corev1.Pod) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-e.done:
	default:
		return e.done
	}
	known := map[types.UID]explained{}
	for _, pod := range s.waiting {
		if last, ok := e.found.explanations[pod.UID]; ok {
			known[pod.UID] = last
		}
	}
	due := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return known[pod.UID].changes == s.changes })
	e.found.explanations, e.done = known, make(chan struct{})
	go e.run(s, due, e.done)
	return e.done
}

func (e *explainer) run(s *state, pods []*corev1.Pod, done chan struct{}) {
	defer close(done)
	ctx, cancel := context.WithTimeout(e.lifetime, longestRead)
	defer cancel()
	err := why.ExplainEach(ctx, s.mirror, pods, func(pod *corev1.Pod, explanation why.Explanation) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.found.explanations[pod.UID] = explained{explanation, s.changes}
		e.news.Add(1)
	})
	said := autoscalersLatest(ctx, s.mirror)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !maps.Equal(said, e.found.autoscaler) {
		e.news.Add(1)
	}
	e.found.autoscaler, e.found.err = said, err
}
