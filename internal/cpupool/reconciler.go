package cpupool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

const (
	// byPinnedNode indexes the pods that hold cores.
	byPinnedNode = "pinnedNode"
	// patience is how soon a profile is looked at again if no inventory's change has prompted it.
	patience = 10 * time.Second
)

type reconciler struct {
	client.Client
	events events.EventRecorder
}

// Setup keeps every inventory's pools, and every profile's status, current.
func Setup(ctx context.Context, mgr manager.Manager, recorder events.EventRecorder) error {
	r := &reconciler{mgr.GetClient(), recorder}
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	nodeChanged := builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.Funcs{UpdateFunc: resourcesChanged}))
	coresChanged := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return len(pinnedNode(e.Object)) > 0 },
		UpdateFunc: func(e event.UpdateEvent) bool { return len(pinnedNode(e.ObjectOld)) != len(pinnedNode(e.ObjectNew)) },
		DeleteFunc: func(e event.DeleteEvent) bool { return request.MayAskForPools(e.Object.(*corev1.Pod)) },
	})
	everyProfile := r.enqueueAll(&v1alpha1.CPUProfileList{})
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byPinnedNode, pinnedNode),
		builder.ControllerManagedBy(mgr).Named("cpupools").For(&v1alpha1.NodeInventory{}).
			Watches(&v1alpha1.CPUProfile{}, r.enqueueAll(&v1alpha1.NodeInventoryList{}), specChanged).
			Watches(&corev1.Node{}, &handler.EnqueueRequestForObject{}, nodeChanged).
			Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(nodeOf), coresChanged).
			Complete(reconcile.Func(r.reconcileNode)),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.CPUProfile{}).
			Watches(&v1alpha1.CPUProfile{}, everyProfile, specChanged). // one may conflict with another
			Watches(&corev1.Node{}, everyProfile, nodeChanged).
			Watches(&v1alpha1.NodeInventory{}, everyProfile).
			Complete(reconcile.Func(r.reconcileProfile)),
	)
}

func resourcesChanged(e event.UpdateEvent) bool {
	before, after := &e.ObjectOld.(*corev1.Node).Status, &e.ObjectNew.(*corev1.Node).Status
	return !equality.Semantic.DeepEqual(before.Allocatable, after.Allocatable) || !equality.Semantic.DeepEqual(before.Capacity, after.Capacity)
}

func pinnedNode(obj client.Object) []string {
	if pod := obj.(*corev1.Pod); pod.Spec.NodeName != "" && !request.Finished(pod) && request.MayAskForPools(pod) {
		return []string{pod.Spec.NodeName}
	}
	return nil
}

func nodeOf(_ context.Context, pod client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: pod.(*corev1.Pod).Spec.NodeName}}}
}

// enqueueAll is for changes of cluster-scoped objects.
func (r *reconciler) enqueueAll(empty client.ObjectList) handler.EventHandler {
	return kube.EnqueueAffected(r, empty, func(_, _ client.Object) bool { return true })
}

// observe gives a node without an inventory an empty one.
func (r *reconciler) observe(ctx context.Context, node *corev1.Node) (Node, error) {
	observed := Node{Node: node, Inventory: &v1alpha1.NodeInventory{}}
	var pods corev1.PodList
	err := errors.Join(
		client.IgnoreNotFound(r.Get(ctx, client.ObjectKeyFromObject(node), observed.Inventory)),
		r.List(ctx, &pods, client.MatchingFields{byPinnedNode: node.Name}, client.UnsafeDisableDeepCopy),
	)
	for i := range pods.Items {
		observed.Held = observed.Held.Union(request.HoldingOf(&pods.Items[i]).CPUs.Held)
	}
	return observed, err
}

func (r *reconciler) reconcileNode(ctx context.Context, req reconcile.Request) (result reconcile.Result, _ error) {
	node, profiles := &corev1.Node{}, &v1alpha1.CPUProfileList{}
	if err := cmp.Or(r.Get(ctx, req.NamespacedName, node), r.List(ctx, profiles, client.UnsafeDisableDeepCopy)); err != nil {
		return result, client.IgnoreNotFound(err)
	}
	observed, err := r.observe(ctx, node)
	if err != nil || observed.Inventory.Name == "" {
		return result, err
	}
	inventory, before := observed.Inventory, observed.Inventory.Status
	if inventory.Status, _ = observed.Status(profiles.Items); !equality.Semantic.DeepEqual(before, inventory.Status) {
		return result, r.updateStatus(ctx, inventory, before.Conditions, inventory.Status.Conditions)
	}
	return result, r.removeLeftovers(ctx, observed)
}

// removeLeftovers clears what CPU-Pooler's plugin leaves at zero, since the kubelet would fail the pods that ask for it.
func (r *reconciler) removeLeftovers(ctx context.Context, n Node) error {
	leftovers := request.PoolerLeftovers(n.Node)
	if len(leftovers) == 0 || len(n.Inventory.Status.CPUPools) == 0 {
		return nil
	}
	return client.IgnoreNotFound(kube.RemoveNodeResources(ctx, r, n.Node, leftovers))
}

func (r *reconciler) reconcileProfile(ctx context.Context, req reconcile.Request) (result reconcile.Result, _ error) {
	var profiles v1alpha1.CPUProfileList
	var nodes corev1.NodeList
	if err := errors.Join(r.List(ctx, &profiles), r.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return result, err
	}
	at := slices.IndexFunc(profiles.Items, func(p v1alpha1.CPUProfile) bool { return p.Name == req.Name })
	if at < 0 {
		return result, nil
	}
	profile := &profiles.Items[at]
	var selected []Node
	for i := range nodes.Items {
		if Selects(profile, &nodes.Items[i]) {
			observed, err := r.observe(ctx, &nodes.Items[i])
			if err != nil {
				return result, err
			}
			selected = append(selected, observed)
		}
	}
	slices.SortFunc(selected, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	status, settled := profileStatus(profile, profiles.Items, selected)
	if !settled {
		return reconcile.Result{RequeueAfter: patience}, nil
	}
	before := profile.Status
	if profile.Status = status; equality.Semantic.DeepEqual(before, status) {
		return result, nil
	}
	return result, r.updateStatus(ctx, profile, before.Conditions, status.Conditions)
}

// updateStatus also raises an event for each of this package's conditions that has turned false, or is so for a new reason.
func (r *reconciler) updateStatus(ctx context.Context, obj client.Object, before, after []metav1.Condition) error {
	after = slices.Clone(after)
	if err := r.Status().Update(ctx, obj); apierrors.IsConflict(err) {
		return nil // the newer version is on its way, and is reconciled in turn
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, kind := range []string{v1alpha1.ConditionApplied, v1alpha1.ConditionAllocatableMatches} {
		was, now := meta.FindStatusCondition(before, kind), meta.FindStatusCondition(after, kind)
		if now != nil && now.Status == metav1.ConditionFalse && (was == nil || was.Reason != now.Reason) {
			r.events.Eventf(obj, nil, corev1.EventTypeWarning, now.Reason, "ApplyingPools", "%s", now.Message)
		}
	}
	return nil
}
