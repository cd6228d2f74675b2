// Package whatif runs Stowage's real scheduler profile on a snapshot of a
// cluster, so that taints, affinity, spreading, ports and volumes count as they
// do live. Pods and nodes can be added and removed; nothing reaches an API
// server, and nothing is preempted.
package whatif

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/scheduler"
)

// Cluster is a snapshot that can be changed and asked. It is not safe for
// concurrent use.
type Cluster struct {
	policy   placement.Policy
	placer   *scheduler.Placer
	sched    *kubescheduler.Scheduler
	profile  framework.Framework
	snapshot *schedulercache.Snapshot
	logger   klog.Logger
	close    func()
	// unreserve gives back the volumes and devices that the stock plugins set aside for a placed pod.
	unreserve map[types.UID]func()
	// What the scheduler's cache holds. Asking it would copy a node and all its pods.
	nodes map[string]machine
	bound map[types.UID]*corev1.Pod
}

type machine struct {
	node      *corev1.Node
	inventory *v1alpha1.NodeInventory
}

// New loads a snapshot. Call [Cluster.Close] when done with it.
func New(ctx context.Context, from *Snapshot, policy placement.Policy) (_ *Cluster, err error) {
	c := &Cluster{
		policy: policy, placer: scheduler.NewPlacer(policy), snapshot: schedulercache.NewEmptySnapshot(),
		logger: logr.Discard(), unreserve: map[types.UID]func(){},
		nodes: map[string]machine{}, bound: map[types.UID]*corev1.Pod{},
	}
	profile, err := scheduler.StockProfile(v1alpha1.SchedulerName)
	if err != nil {
		return nil, err
	}
	scheduler.EnablePlugin(&profile)
	store, err := readOnlyStore(from)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(klog.NewContext(ctx, c.logger))
	factory := informers.NewSharedInformerFactory(store, 0)
	c.close = func() { cancel(); factory.Shutdown() }
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	c.sched, err = kubescheduler.New(ctx, store, factory, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		kubescheduler.WithProfiles(profile),
		kubescheduler.WithFrameworkOutOfTreeRegistry(c.placer.Registry()),
		kubescheduler.WithNodeInfoSnapshot(c.snapshot),
	)
	if err != nil {
		return nil, err
	}
	c.placer.Attach(c.sched, []config.KubeSchedulerProfile{profile})
	c.profile = c.sched.Profiles[v1alpha1.SchedulerName]
	factory.StartWithContext(ctx)

	for _, quota := range from.Quotas {
		c.placer.SetQuota(quota)
	}
	if err := c.Reload(from); err != nil {
		return nil, err
	}
	factory.WaitForCacheSyncWithContext(ctx)
	return c, c.awaitHandlers(ctx)
}

// awaitHandlers asks more often than the scheduler's own wait, whose first pause would be most of the time that [New] takes.
func (c *Cluster) awaitHandlers(ctx context.Context) error {
	for ctx.Err() == nil {
		briefly, cancel := context.WithTimeout(ctx, time.Millisecond)
		err := c.sched.WaitForHandlersSync(briefly)
		cancel()
		if err == nil {
			return nil
		}
	}
	return ctx.Err()
}

// readOnlyStore serves the snapshot's context to the stock plugins, which
// insist on informers. Nodes and bound pods go straight into the cache instead.
func readOnlyStore(from *Snapshot) (*fake.Clientset, error) {
	store := fake.NewSimpleClientset()
	objects := slices.Clone(from.Context)
	for _, pod := range from.Pods {
		// The scheduling queue is what holds room for nominees.
		if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" && !request.Finished(pod) {
			nominee := *pod
			nominee.Spec.SchedulerName = v1alpha1.SchedulerName
			objects = append(objects, &nominee)
		}
	}
	for _, obj := range objects {
		if err := store.Tracker().Add(obj); err != nil {
			return nil, err
		}
	}
	for _, verb := range []string{"create", "update", "patch", "delete", "delete-collection"} {
		store.PrependReactor(verb, "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("a snapshot is read-only")
		})
	}
	return store, nil
}

// Close releases the cluster's goroutines.
func (c *Cluster) Close() { c.close() }

// AddNode adds a node, with its inventory if it has one, or replaces the one of that name.
func (c *Cluster) AddNode(node *corev1.Node, inventory *v1alpha1.NodeInventory) {
	c.placer.SetInventory(node.Name, inventory)
	if old, known := c.nodes[node.Name]; known {
		c.sched.Cache.UpdateNode(c.logger, old.node, node)
	} else {
		c.sched.Cache.AddNode(c.logger, node)
	}
	c.nodes[node.Name] = machine{node, inventory}
}

// RemoveNode removes a node and returns the pods that were on it.
func (c *Cluster) RemoveNode(name string) ([]*corev1.Pod, error) {
	info, err := c.sched.Cache.GetNode(name)
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for _, pod := range info.GetPods() {
		pods = append(pods, pod.GetPod())
		if err := c.RemovePod(pod.GetPod()); err != nil {
			return nil, err
		}
	}
	if info.Node() == nil {
		return pods, nil // its pods had outlived it
	}
	return pods, c.dropNode(name)
}

func (c *Cluster) dropNode(name string) error {
	defer delete(c.nodes, name)
	c.placer.SetInventory(name, nil)
	return c.sched.Cache.RemoveNode(c.logger, c.nodes[name].node)
}

// AddPod records a pod as it is. A bound one takes its room; a pending one only
// joins the mix that packing learns from.
func (c *Cluster) AddPod(pod *corev1.Pod) error {
	if request.Finished(pod) {
		return nil
	}
	c.placer.Observe(pod)
	if pod.Spec.NodeName == "" {
		return nil
	}
	return c.addBound(pod)
}

func (c *Cluster) addBound(pod *corev1.Pod) error {
	err := c.sched.Cache.AddPod(c.logger, pod)
	if err == nil {
		c.bound[pod.UID] = pod
	}
	return err
}

// RemovePod removes a pod, bound or pending, and frees what it held.
func (c *Cluster) RemovePod(pod *corev1.Pod) error {
	c.placer.Forget(pod)
	c.sched.SchedulingQueue.DeleteNominatedPodIfExists(pod)
	return c.Unbind(pod)
}

// Unbind frees what a pod holds, and leaves it in the mix as pending.
func (c *Cluster) Unbind(pod *corev1.Pod) error {
	if unreserve, ok := c.unreserve[pod.UID]; ok {
		unreserve()
		delete(c.unreserve, pod.UID)
	}
	if bound := c.bound[pod.UID]; bound != nil {
		delete(c.bound, pod.UID)
		return c.sched.Cache.RemovePod(c.logger, bound)
	}
	return nil
}

// Nodes returns what each node has left, sorted by name.
func (c *Cluster) Nodes() ([]placement.Node, error) {
	err := c.refresh()
	return c.placer.Nodes(), err
}

// bind records the pod as the API server would after a Binding.
func (c *Cluster) bind(pod *corev1.Pod, node string, annotations map[string]string) (*corev1.Pod, error) {
	bound := *pod
	bound.Spec.NodeName = node
	if len(annotations) > 0 {
		bound.Annotations = map[string]string{}
		maps.Copy(bound.Annotations, pod.Annotations)
		maps.Copy(bound.Annotations, annotations)
	}
	if pod.Status.NominatedNodeName != "" {
		bound.Status.NominatedNodeName = ""
		c.sched.SchedulingQueue.DeleteNominatedPodIfExists(pod)
	}
	return &bound, c.addBound(&bound)
}
