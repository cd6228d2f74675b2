package plan

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

func (p *planner) tallyRefusals(ctx context.Context, owners map[*corev1.Pod]*workload) error {
	type reason struct {
		of      *workload
		message string
	}
	places := map[reason]int{}
	var present *whatif.Cluster
	for _, refusal := range p.growth.Refusals {
		w := owners[refusal.Pod]
		if w == nil {
			continue
		}
		w.result.NeverFit++
		if i, known := places[reason{w, refusal.Message}]; known {
			w.result.Refusals[i].Pods++
			continue
		}
		if present == nil && refusal.Cause == decide.FitsNoGroup {
			var err error
			if present, err = p.presentNodes(ctx); err != nil {
				return err
			}
			defer present.Close()
		}
		places[reason{w, refusal.Message}] = len(w.result.Refusals)
		w.result.Refusals = append(w.result.Refusals, p.reword(ctx, w, refusal, present))
	}
	return nil
}

// presentNodes returns the nodes that there are, with the pods that the plan puts on them.
func (p *planner) presentNodes(ctx context.Context) (*whatif.Cluster, error) {
	cluster, err := whatif.New(ctx, p.world.Snapshot, placement.Stowage)
	if err != nil {
		return nil, err
	}
	for _, seat := range p.growth.Seats {
		if seat.Where == decide.OnPresentNode {
			// A pod that is refused here only leaves more room, and so a refusal with less to add.
			_, _ = cluster.FitOn(ctx, seat.Pod, seat.Node)
		}
	}
	return cluster, nil
}

// reword adds what the autoscaler has no need to say, since the scheduler tells a real pod that.
func (p *planner) reword(ctx context.Context, w *workload, refusal decide.Refusal, present *whatif.Cluster) Refusal {
	cause, message := refusal.Cause, refusal.Message
	switch hint := p.misrouted(refusal.Pod); {
	case cause == decide.Delayed && expendable(refusal.Pod):
		cause, message = Expendable, fmt.Sprintf("finds no room, and no node is bought for a pod of a priority below %d", decide.DefaultRules.ExpendableBelow)
	case cause == decide.AtLimit && len(p.cluster.capped) > 0:
		p.note("a group's maximum is here what the cluster's limits leave it; `kubectl get nodegroups` shows both, as MAX and HEADROOM")
	case cause != decide.FitsNoGroup:
	case hint != "":
		message += "; " + hint
	case w.OnEachNode() || w.model.Spec.NodeName != "":
		if _, nearest, _ := present.Explain(ctx, refusal.Pod); nearest != nil {
			message = "does not fit its node: " + nearest.String()
		}
	case p.hasFixedNodes():
		if _, nearest, _ := present.Explain(ctx, refusal.Pod); nearest != nil {
			message += "; on the present nodes: " + nearest.String()
		}
	}
	return Refusal{1, cause, message}
}

// hasFixedNodes reports whether there is a node that no group's new node stands for.
func (p *planner) hasFixedNodes() bool {
	grouped := 0
	for _, group := range p.world.Groups {
		if group.Template != nil {
			grouped += len(group.Nodes)
		}
	}
	return grouped < len(p.world.Nodes)
}
