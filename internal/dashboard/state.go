package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// state is a cluster at one moment.
type state struct {
	mirror *mirror
	// changes is the source's count when it was read.
	changes uint64
	readAt  time.Time

	occupancy *occupancy.Cluster
	// pods are oldest first, so that segments keep their places. Waiting are those without a node.
	pods, waiting []*corev1.Pod

	// Whoever may not read one of these can still see the rest.
	rollouts               v1alpha1.RolloutList
	groups                 v1alpha1.NodeGroupList
	rolloutsErr, groupsErr error
}

func readState(ctx context.Context, m *mirror, accountant *occupancy.Accountant) (*state, error) {
	snapshot, err := whatif.ReadOccupancy(ctx, m)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(snapshot.Pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	s := &state{mirror: m, readAt: time.Now(), occupancy: accountant.Of(snapshot, ""), pods: snapshot.Pods}
	for _, pod := range s.pods {
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !request.Finished(pod) {
			s.waiting = append(s.waiting, pod)
		}
	}
	s.rolloutsErr, s.groupsErr = m.List(ctx, &s.rollouts), m.List(ctx, &s.groups)
	slices.SortFunc(s.groups.Items, func(a, b v1alpha1.NodeGroup) int { return cmp.Compare(a.Name, b.Name) })
	return s, ctx.Err()
}

// isWorthAnotherTry is for a kind that could not be read, and so has no watch to tell of a change.
func (s *state) isWorthAnotherTry() bool {
	return cmp.Or(s.rolloutsErr, s.groupsErr) != nil && time.Since(s.readAt) > staleAfter
}

// priceOf is that of one node for an hour, or nil.
func priceOf(group *v1alpha1.NodeGroup) *float64 {
	if price, err := strconv.ParseFloat(cmp.Or(group.Spec.HourlyPrice, group.Status.HourlyPrice), 64); err == nil {
		return &price
	}
	return nil
}

// prices are by group.
func (s *state) prices() map[string]*float64 {
	prices := map[string]*float64{}
	for i := range s.groups.Items {
		prices[s.groups.Items[i].Name] = priceOf(&s.groups.Items[i])
	}
	return prices
}

func groupOf(node *occupancy.Node) string { return node.Object.Labels[v1alpha1.LabelNodeGroup] }
