package autoscaler

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
)

const (
	// drainInterval is how often a drain is looked at, and refused evictions are tried again.
	drainInterval = 2 * time.Second
	// soon is for a pass that has left work undone.
	soon = 10 * time.Millisecond
)

// reconciler keeps nothing that a restart must not lose.
type reconciler struct {
	*options
	client.Client
	live     client.Reader
	provider cloud.Provider
	herald   *herald
	batch    batch

	reading reading
	// machineTypes are as they could last be read.
	machineTypes map[string]cloud.MachineType
	// unidentified has the groups with a node whose server the provider can tell only once it has listed them.
	unidentified sets.Set[string]
	scanned      time.Time
	// resendAt spares a cloud that has left a request in doubt.
	resendAt time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if open := r.batch.close(time.Now()); open > 0 {
		return reconcile.Result{RequeueAfter: open}, nil
	}
	observed, plan, err := r.plan(ctx, r.Client)
	if err == nil && time.Now().Before(r.resendAt) {
		plan.Sends = nil
	}
	if err == nil && slices.ContainsFunc(plan.Sends, removesServers) {
		// That cannot be undone, and a cache could miss that a server has joined, or that a node was opened again.
		observed, plan, err = r.plan(ctx, r.live)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	passSeconds.Observe(time.Since(observed.Now).Seconds())
	unfinished, err := r.act(ctx, plan)
	if err == nil && observed.Scan {
		r.scanned = time.Now()
	}
	switch {
	case apierrors.IsConflict(err) || err == nil && unfinished:
		return reconcile.Result{RequeueAfter: soon}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	pause := r.scanInterval - time.Since(r.scanned)
	if slices.ContainsFunc(observed.NodeGroups, drains) {
		pause = min(pause, drainInterval)
	}
	return reconcile.Result{RequeueAfter: max(pause, min(r.scanInterval, time.Second))}, nil
}

func (r *reconciler) plan(ctx context.Context, nodes client.Reader) (*step.Observed, *step.Plan, error) {
	observed, err := r.observe(ctx, nodes)
	if err != nil {
		return nil, nil, err
	}
	plan, err := step.Next(ctx, r.Config, *observed)
	return observed, plan, err
}

func removesServers(group *v1alpha1.NodeGroup) bool { return len(group.Status.Resize.Remove) > 0 }

func drains(group v1alpha1.NodeGroup) bool {
	return slices.ContainsFunc(group.Status.Removals, func(r v1alpha1.NodeRemoval) bool { return r.Phase == v1alpha1.RemovalDraining })
}

// act reports whether another pass has something to do at once.
func (r *reconciler) act(ctx context.Context, plan *step.Plan) (unfinished bool, _ error) {
	for _, update := range plan.Updates {
		if err := r.write(ctx, update); err != nil {
			return false, err
		}
	}
	sent, sendErr := r.send(ctx, plan.Sends)
	r.herald.tell(plan.Notices)
	edits := plan.Edits[:min(len(plan.Edits), editsPerPass)]
	return sent || len(edits) < len(plan.Edits),
		errors.Join(sendErr, r.editNodes(ctx, edits), r.evict(ctx, plan.Evictions), r.deleteNodes(ctx, plan.Remains))
}
