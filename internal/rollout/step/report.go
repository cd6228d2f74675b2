package step

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	// retryAfter is for refusals whose end raises no event.
	retryAfter = 2 * time.Second
	// recheckAfter backs up the events that tell of new room.
	recheckAfter = 30 * time.Second
	// longestMessage is well within what an event or a condition may have.
	longestMessage = 900
)

// Verdict is a Rollout's state in words.
type Verdict struct {
	Phase           v1alpha1.RolloutPhase
	Reason, Message string
}

var stalling = []string{v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonRolledBack}

// Record writes the verdict into a status that is for the Rollout's present generation.
func (v Verdict) Record(status *v1alpha1.RolloutStatus, generation int64, now time.Time) {
	status.ObservedGeneration, status.Phase, status.Message = generation, v.Phase, fmt.Sprintf("%.*s", longestMessage, v.Message)
	status.NeededStrategy = nil
	stalled := v.Phase == v1alpha1.PhaseBlocked || v.Phase == v1alpha1.PhaseFailed || slices.Contains(stalling, v.Reason)
	setCondition(status, v1alpha1.ConditionReady, v.Reason == v1alpha1.ReasonComplete, v.Reason, status.Message, now)
	setCondition(status, v1alpha1.ConditionStalled, stalled, v.Reason, status.Message, now)
}

func setCondition(status *v1alpha1.RolloutStatus, kind string, holds bool, reason, message string, now time.Time) {
	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message,
		ObservedGeneration: status.ObservedGeneration, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// report completes the plan's status.
func (p *planner) report() {
	status := p.status
	arrived := count(p.updated, p.settled) >= p.Replicas && len(p.old)+p.oldLeaving()+len(p.plan.Relabel) == 0
	if arrived {
		status.CurrentRevision, status.Steps, p.updating = p.target, nil, false
		status.Progress.Deployed, status.Progress.DeadlineExceeded = true, false
	}
	p.keepTime((p.updating || !status.Progress.Deployed) && !p.halted() && !p.blocked() && p.awaitsPod())
	switch {
	case p.shortfall != nil && p.shortfall.Kind >= Refused, p.deferred > 0:
		p.wakeAt(p.Now.Add(retryAfter))
	case p.shortfall != nil, p.growing != "", p.leftAsItWas() != nil:
		p.wakeAt(p.Now.Add(recheckAfter))
	}

	p.countPods()
	verdict := p.verdict()
	verdict.Record(status, p.Rollout.Generation, p.Now)
	status.NeededStrategy = p.neededStrategy(verdict.Reason)
	reason, enough := v1alpha1.ReasonTooFewPods, int(status.AvailableReplicas) >= p.minAvailable()
	if enough {
		reason = v1alpha1.ReasonEnoughPods
	}
	setCondition(status, v1alpha1.ConditionAvailable, enough, reason, fmt.Sprintf("at least %d of %d pods should be available", p.minAvailable(), p.Replicas), p.Now)
}

// awaitsPod reports whether it is a new pod that takes its time, and not an old one's grace period.
func (p *planner) awaitsPod() bool {
	if p.shortfall != nil && p.shortfall.Kind == Passing {
		return true
	}
	behindOthers := 0
	if len(p.leaving) > 0 {
		behindOthers = p.deferred + count(p.updated, func(pod *Pod) bool { return pod.Gated })
		for _, pod := range p.plan.Create {
			if pod.Hold != nil {
				behindOthers++
			}
		}
	}
	return p.unproven() > behindOthers
}

// blocked reports whether a pod cannot be had, and nothing under way could change that.
func (p *planner) blocked() bool {
	return p.shortfall != nil && p.shortfall.Kind != Passing && (!p.updating || !p.busy())
}

// countPods describes the pods as they were seen, and not as the plan leaves them.
func (p *planner) countPods() {
	status := p.status
	status.Replicas, status.ReadyReplicas = int32(count(p.Pods, (*Pod).running)), int32(count(p.Pods, (*Pod).ready))
	status.AvailableReplicas, status.Revisions = int32(count(p.Pods, p.available)), nil
	for _, revision := range p.Revisions {
		counted := v1alpha1.RevisionStatus{
			Name: revision.Name, Number: revision.Number,
			Replicas:      int32(count(p.Pods, func(pod *Pod) bool { return pod.Revision == revision.Name && pod.running() })),
			ReadyReplicas: int32(count(p.Pods, func(pod *Pod) bool { return pod.Revision == revision.Name && pod.ready() })),
		}
		if revision.Name == status.UpdateRevision {
			status.UpdatedReplicas = counted.Replicas
		}
		if counted.Replicas > 0 || revision.Name == status.CurrentRevision || revision.Name == status.UpdateRevision {
			status.Revisions = append(status.Revisions, counted)
		}
	}
}
