package cli

import (
	"context"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

const reconnectInterval = 500 * time.Millisecond

// follow yields the Rollout as it is now, and after each change. It ends with
// nil: alone once the Rollout is gone, or with an error that trying again would
// not cure. Of the others, it tells lost the first in a row.
func follow(ctx context.Context, c client.WithWatch, rollout *v1alpha1.Rollout, lost func(error)) iter.Seq2[*v1alpha1.Rollout, error] {
	return func(yield func(*v1alpha1.Rollout, error) bool) {
		inTouch, ended := true, false
		see := func(now *v1alpha1.Rollout) bool {
			if now != nil && now.UID != rollout.UID { // another has taken its name
				now = nil
			}
			inTouch, ended = true, !yield(now, nil) || now == nil
			return !ended
		}
		for {
			switch err := watchOnce(ctx, c, client.ObjectKeyFromObject(rollout), see); {
			case ended:
				return
			case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
				yield(nil, err)
				return
			case err != nil && inTouch && ctx.Err() == nil:
				inTouch = false
				lost(err)
			}
			select {
			case <-ctx.Done():
				yield(nil, context.Cause(ctx))
				return
			case <-time.After(reconnectInterval):
			}
		}
	}
}

// watchOnce shows see each state, nil for none, until it has had enough or the watch ends.
func watchOnce(ctx context.Context, c client.WithWatch, key client.ObjectKey, see func(*v1alpha1.Rollout) (more bool)) error {
	var list v1alpha1.RolloutList
	in, named := client.InNamespace(key.Namespace), client.MatchingFields{metav1.ObjectNameField: key.Name}
	if err := c.List(ctx, &list, in, named); err != nil {
		return err
	}
	var now *v1alpha1.Rollout
	if len(list.Items) > 0 {
		now = &list.Items[0]
	}
	if !see(now) {
		return nil
	}
	changes, err := c.Watch(ctx, &v1alpha1.RolloutList{}, in, named, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		now, ok := change.Object.(*v1alpha1.Rollout)
		if change.Type == watch.Deleted {
			now = nil
		}
		if !ok || !see(now) { // what went wrong with a watch is cured by a list, or shown by it
			break
		}
	}
	return nil
}

func (c *rolloutCall) noteLoss(err error) {
	fmt.Fprintln(c.stderr, "Lost the cluster, and trying again:", printable(err.Error()))
}
