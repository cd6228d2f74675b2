package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// The custom resources that the scheduler reads.
var (
	Inventories = v1alpha1.GroupVersion.WithResource("nodeinventories")
	Quotas      = v1alpha1.GroupVersion.WithResource("gpuquotas")
)

// Follow feeds an attached Placer from a cluster, through the scheduler's own
// informer factories, which must not have started.
func (p *Placer) Follow(ctx context.Context, client kubernetes.Interface, builtin informers.SharedInformerFactory, custom dynamicinformer.DynamicSharedInformerFactory) error {
	logger := klog.FromContext(ctx)
	p.waitlist = newWaitlist(builtin.Core().V1().Pods().Lister())
	p.sched.FailureHandler = p.waitlist.notingFailures(p.sched.FailureHandler)
	pods, err := builtin.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { p.Observe(obj.(*corev1.Pod)) },
		UpdateFunc: func(old, obj any) { p.podUpdated(old.(*corev1.Pod), obj.(*corev1.Pod)) },
		DeleteFunc: func(obj any) { p.podDeleted(lastSeen(obj).(*corev1.Pod)) },
	})
	if err != nil {
		return err
	}
	inventories, err := custom.ForResource(Inventories).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { p.inventoryChanged(logger, obj.(*unstructured.Unstructured)) },
		UpdateFunc: func(_, obj any) { p.inventoryChanged(logger, obj.(*unstructured.Unstructured)) },
		DeleteFunc: func(obj any) { p.SetInventory(lastSeen(obj).(*unstructured.Unstructured).GetName(), nil) },
	})
	if err != nil {
		return err
	}
	quotas, err := custom.ForResource(Quotas).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { p.quotaUpdated(logger, nil, obj.(*unstructured.Unstructured)) },
		UpdateFunc: func(old, obj any) {
			p.quotaUpdated(logger, old.(*unstructured.Unstructured), obj.(*unstructured.Unstructured))
		},
		DeleteFunc: func(obj any) { p.quotaDeleted(logger, lastSeen(obj).(*unstructured.Unstructured)) },
	})
	if err != nil {
		return err
	}

	// The scheduler first asks for a pod when it has become the leader.
	takeOver := sync.OnceValue(func() error {
		return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			return pods.HasSynced() && inventories.HasSynced() && quotas.HasSynced() && p.knowsEveryGrant(ctx, client), nil
		})
	})
	next := p.sched.NextEntity
	p.sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if err := takeOver(); err != nil {
			return nil, err
		}
		p.leads.Store(true)
		return next(logger)
	}
	return nil
}

func lastSeen(deleted any) any {
	if tombstone, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj
	}
	return deleted
}

func (p *Placer) podUpdated(old, pod *corev1.Pod) {
	if old.Spec.NodeName != pod.Spec.NodeName {
		p.waitlist.drop(old)
	}
	switch {
	case old.UID != pod.UID:
		p.podDeleted(old)
		p.Observe(pod)
	case old.Generation != pod.Generation, request.SelectorEdited(old, pod):
		p.Observe(pod)
	}
}

func (p *Placer) podDeleted(pod *corev1.Pod) {
	p.waitlist.drop(pod)
	p.Forget(pod)
}

func (p *Placer) inventoryChanged(logger klog.Logger, obj *unstructured.Unstructured) {
	inventory := &v1alpha1.NodeInventory{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, inventory); err != nil {
		logger.Error(err, "Cannot read a NodeInventory; the node is taken to have no cards", "node", obj.GetName())
		p.SetInventory(obj.GetName(), nil)
		return
	}
	inventory.ManagedFields = nil
	if p.ledger.setInventory(inventory.Name, inventory) {
		p.retryPodsFor(logger, inventory.Name)
	}
}

func (p *Placer) quotaUpdated(logger klog.Logger, old, obj *unstructured.Unstructured) {
	if old != nil && old.GetUID() == obj.GetUID() && old.GetGeneration() == obj.GetGeneration() {
		return
	}
	quota := &v1alpha1.GPUQuota{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, quota); err != nil {
		logger.Error(err, "Cannot read a GPUQuota; it is taken to allow nothing", "quota", klog.KObj(obj))
		quota = &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
	}
	p.SetQuota(quota)
	p.retryPodsIn(logger, quota.Namespace)
}

func (p *Placer) quotaDeleted(logger klog.Logger, obj *unstructured.Unstructured) {
	p.ledger.removeQuota(obj.GetNamespace(), obj.GetName())
	p.retryPodsIn(logger, obj.GetNamespace())
}

// Drain stops binding, and reports whether every bind under way was settled
// before ctx ended. If not, one may still land, and a successor must not start yet.
func (p *Placer) Drain(ctx context.Context) bool { return p.binder.drain(ctx) }

var errBehind = errors.New("the cache lacks a grant that the API server has")

// knowsEveryGrant checks the cache against a consistent read. The last leader's
// final binds may not have reached a watch yet. For CPU the kubelet would catch
// the mistake by failing a pod; for shares the new leader must not make it.
func (p *Placer) knowsEveryGrant(ctx context.Context, client kubernetes.Interface) bool {
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	running := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	err := list.EachListItem(ctx, running, func(obj runtime.Object) error {
		pod := obj.(*corev1.Pod)
		if held := request.HoldingOf(pod); held.Empty() {
			return nil
		}
		if _, err := p.sched.Cache.GetPod(pod); err != nil {
			return errBehind
		}
		return nil
	})
	if err != nil {
		klog.FromContext(ctx).Info("Not scheduling yet", "reason", err)
	}
	return err == nil
}
