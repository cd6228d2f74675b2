// Package simnode simulates the sandbox's nodes. It does towards the API server
// what their kubelets would, and runs no containers.
package simnode

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	podWorkers       = 8
	heartbeatWorkers = 2
	byNode           = "node"
)

// Role is what the simulated nodes may do.
func Role(name string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{""}, Resources: []string{"nodes/status", "pods/status"}, Verbs: []string{"update"}},
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"delete"}},
			{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"create", "patch"}},
		},
	}
}

// kubelets stands in for the kubelet of every node that is labelled as simulated.
type kubelets struct {
	client kubernetes.Interface
	nodes  corelisters.NodeLister
	pods   cache.Indexer
	// held has, by UID, the pods started here at the size that they were given.
	// The cache may not show either yet.
	held sync.Map
	// count is of the simulated nodes.
	count atomic.Int64
}

// Run simulates the nodes until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface) error {
	factory := informers.NewSharedInformerFactory(client, 0)
	nodes, pods := factory.Core().V1().Nodes(), factory.Core().V1().Pods().Informer()
	k := &kubelets{client: client, nodes: nodes.Lister(), pods: pods.GetIndexer()}
	heartbeats, podSyncs := newNodeQueue(), newNodeQueue()

	nodeOf := func(obj any) string { return obj.(*corev1.Pod).Spec.NodeName }
	indexErr := pods.AddIndexers(cache.Indexers{byNode: func(obj any) ([]string, error) { return []string{nodeOf(obj)}, nil }})
	_, podsErr := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { podSyncs.Add(nodeOf(obj)) },
		UpdateFunc: func(_, obj any) { podSyncs.Add(nodeOf(obj)) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			k.held.Delete(obj.(*corev1.Pod).UID)
			podSyncs.Add(nodeOf(obj)) // a resize may be waiting for its room
		},
	})
	_, nodesErr := nodes.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(obj any) bool { node, ok := obj.(*corev1.Node); return !ok || isSimulated(node) },
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) {
				// Staggered, so that the leases of a large cluster do not slow its start.
				heartbeats.AddAfter(obj.(*corev1.Node).Name, min(time.Duration(k.count.Add(1))*intervalPerNode, longestInterval))
				podSyncs.Add(obj.(*corev1.Node).Name)
			},
			UpdateFunc: func(_, obj any) { podSyncs.Add(obj.(*corev1.Node).Name) },
			DeleteFunc: func(any) { k.count.Add(-1) },
		},
	})
	if err := errors.Join(indexErr, podsErr, nodesErr); err != nil {
		return err
	}
	factory.StartWithContext(ctx)
	defer factory.Shutdown()
	factory.WaitForCacheSyncWithContext(ctx)

	var workers sync.WaitGroup
	for range heartbeatWorkers {
		workers.Go(func() { k.work(ctx, heartbeats, k.heartbeat) })
	}
	for range podWorkers {
		workers.Go(func() { k.work(ctx, podSyncs, k.syncPods) })
	}
	<-ctx.Done()
	heartbeats.ShutDown()
	podSyncs.ShutDown()
	workers.Wait()
	return nil
}

func isSimulated(node *corev1.Node) bool { return node.Labels[v1alpha1.LabelSandboxNode] == "true" }

// nodeQueue holds node names. No two workers have one node at a time.
type nodeQueue = workqueue.TypedRateLimitingInterface[string]

func newNodeQueue() nodeQueue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 2*time.Second))
}

// work does a job for each node in the queue. The job says when it is due again; 0 is never.
func (k *kubelets) work(ctx context.Context, queue nodeQueue, job func(context.Context, *corev1.Node) (time.Duration, error)) {
	for {
		name, stopped := queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		if node, missing := k.nodes.Get(name); missing == nil && isSimulated(node) {
			again, err := job(ctx, node)
			if err != nil {
				if !apierrors.IsConflict(err) { // a conflict only means that the cache is behind
					klog.FromContext(ctx).Error(err, "Retrying", "node", name)
				}
				queue.AddRateLimited(name)
			} else if queue.Forget(name); again > 0 {
				queue.AddAfter(name, again)
			}
		}
		queue.Done(name)
	}
}
