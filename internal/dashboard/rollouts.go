package dashboard

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/summary"
)

const rolloutsPerPage = 50

type rollouts struct {
	Filter filter
	Rows   []rolloutRow
	Pager  pager
}

type rolloutRow struct {
	*v1alpha1.Rollout
	Phase, Pods, Message string
	Tone                 tone
	Revisions            []revisionRow
	Ways                 []summary.Way
}

type revisionRow struct {
	v1alpha1.RevisionStatus
	Role summary.Role
	Bar  *bar
}

// tone is the class of a badge, which gives it a sign as well as a colour.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	held tone = "held"
	bad  tone = "bad"
)

func isStalled(r *v1alpha1.Rollout) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)
}

func toneOf(r *v1alpha1.Rollout) tone {
	switch {
	case summary.IsBehind(r):
		return busy
	case isStalled(r):
		return bad
	case r.Status.Phase == v1alpha1.PhasePaused, r.Status.Cancelled():
		return held
	case meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionReady):
		return good
	}
	return busy
}

func (s *Server) rolloutsOf(v *visit) (*rollouts, error) {
	if v.rolloutsErr != nil {
		return nil, v.rolloutsErr
	}
	view, namespaces := &rollouts{Filter: filterOf(v.URL.Query())}, sets.New[string]()
	var shown []*v1alpha1.Rollout
	for i := range v.rollouts.Items {
		r := &v.rollouts.Items[i]
		if namespaces.Insert(r.Namespace); view.Filter.admits(r.Namespace, r.Name) {
			shown = append(shown, r)
		}
	}
	view.Filter.offer("Namespace", view.Filter.Namespace, namespaces)
	urgency := func(r *v1alpha1.Rollout) int { return slices.Index([]tone{bad, held, busy, good}, toneOf(r)) }
	slices.SortFunc(shown, func(a, b *v1alpha1.Rollout) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	shown, view.Pager = paged(v, shown, rolloutsPerPage)
	for _, r := range shown {
		row := rolloutRow{
			Rollout: r, Phase: summary.Phase(r), Pods: summary.Pods(r), Message: summary.Message(r), Tone: toneOf(r),
			Ways: summary.WaysOn(r, append([]string{"-n", r.Namespace}, s.Flags...)),
		}
		for _, revision := range r.Status.Revisions {
			row.Revisions = append(row.Revisions, revisionRow{revision, summary.RoleOf(revision.Name, &r.Status), newBar(int64(summary.Desired(r))).
				add(int64(revision.ReadyReplicas), segment{Kind: "used", Title: "Ready"}).
				add(int64(revision.Replicas-revision.ReadyReplicas), segment{Kind: "coming", Title: "Not ready"})})
		}
		view.Rows = append(view.Rows, row)
	}
	return view, nil
}
