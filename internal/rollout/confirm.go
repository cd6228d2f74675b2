package rollout

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/rollout/step"
)

// trustFor is how long a cache that was found current is taken to stay so. A narrow
// budget makes hundreds of steps, and each would otherwise list every pod.
const trustFor = time.Second

var errBehind = errors.New("the cache is behind the API server")

// removeAll first asks the API server itself whether the removals are still within the budget:
// always for the spec, and for the pods once in [trustFor].
//
// The cache waits for the writes that this process knows to have succeeded. It may
// lack a deletion whose answer was lost, a former leader's, an eviction or a new
// spec, and for a minute, while its watch recovers from a restart of the server.
func (p *pass) removeAll(ctx context.Context, removals []step.Removal) error {
	if len(removals) == 0 {
		return nil
	}
	if err := p.confirmSpec(ctx); err != nil {
		return err
	}
	spec := specVersion{p.rollout.UID, p.rollout.Generation}
	if _, trusted := p.confirmed.Get(spec); !trusted {
		if err := p.confirmPods(ctx, removals); err != nil {
			return err
		}
		p.confirmed.Set(spec, nil, trustFor)
	}
	err := each(ctx, removals, p.remove)
	if err != nil {
		p.confirmed.Delete(spec)
	}
	return err
}

type specVersion struct {
	rollout    types.UID
	generation int64
}

func (p *pass) confirmSpec(ctx context.Context) error {
	latest := &v1alpha1.Rollout{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.rollout), latest); client.IgnoreNotFound(err) != nil {
		return err
	}
	if latest.UID != p.rollout.UID || latest.Generation != p.rollout.Generation {
		return errBehind
	}
	return nil
}

func (p *pass) confirmPods(ctx context.Context, removals []step.Removal) error {
	var pods corev1.PodList
	if err := p.live.List(ctx, &pods, client.InNamespace(p.rollout.Namespace), client.MatchingLabelsSelector{Selector: p.selector}); err != nil {
		return err
	}
	serving := sets.New[types.UID]()
	for i := range pods.Items {
		if serves(&pods.Items[i]) {
			serving.Insert(pods.Items[i].UID)
		}
	}
	for uid, counted := range p.pods {
		if serves(counted) && !serving.Has(uid) {
			return errBehind
		}
	}
	for _, removal := range removals {
		if uid := removal.Pod.UID; serving.Has(uid) && !serves(p.pods[uid]) { // it was thought to cost nothing
			return errBehind
		}
	}
	return nil
}

func serves(pod *corev1.Pod) bool {
	return podutil.IsPodReady(pod) && pod.DeletionTimestamp == nil && !request.Finished(pod)
}
