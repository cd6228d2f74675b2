package installation

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/internal/operator/target"
)

// connection is an Installation's way to its cluster. Losing it loses nothing but time.
type connection struct {
	*target.Cluster
	kubeconfig []byte
	// unwatch is nil until the cluster has answered.
	unwatch context.CancelFunc
	// pause is the nanoseconds from a change to the next reconcile. It grows with the cost of one.
	pause atomic.Int64
	rest  lull
}

// lull is a state in which there was nothing to do.
type lull struct {
	// installation is a resourceVersion, and survey a fingerprint.
	installation, survey string
	until                time.Time
}

// connections are by Installation.
type connections struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*connection

	// These come with the controller's start.
	lifetime context.Context
	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start makes the connections a source of the controller's.
func (cs *connections) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	cs.byName, cs.lifetime, cs.queue = map[types.NamespacedName]*connection{}, ctx, queue
	return nil
}

// open returns the Installation's connection, or a new one if its kubeconfig has changed.
func (cs *connections) open(key client.ObjectKey, kubeconfig []byte, config *rest.Config, namespace, owner string) (*connection, error) {
	cs.mu.Lock()
	present := cs.byName[key]
	cs.mu.Unlock()
	if present != nil && bytes.Equal(present.kubeconfig, kubeconfig) {
		return present, nil
	}
	cs.close(key)
	cluster, err := target.New(config, namespace, owner)
	if err != nil {
		return nil, err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.byName[key] = &connection{Cluster: cluster, kubeconfig: kubeconfig}
	return cs.byName[key], nil
}

func (cs *connections) watch(key client.ObjectKey, c *connection) error {
	if c.unwatch != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(cs.lifetime)
	c.unwatch = cancel
	return c.Watch(ctx, func() {
		cs.queue.AddAfter(reconcile.Request{NamespacedName: key}, max(shortestPause, time.Duration(c.pause.Load())))
	})
}

func (cs *connections) close(key client.ObjectKey) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byName[key]; c != nil && c.unwatch != nil {
		c.unwatch()
	}
	delete(cs.byName, key)
}
