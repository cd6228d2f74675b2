package step

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/words"
)

// verdict names what most needs a person's attention.
func (p *planner) verdict() Verdict {
	phase := v1alpha1.PhaseRunning
	if p.updating {
		phase = v1alpha1.PhaseUpdating
	} else if !p.status.Progress.Deployed {
		phase = v1alpha1.PhaseDeploying
	}
	failed, unresized := p.givenUpOn(), p.leftAsItWas()

	switch {
	case p.halted() && p.status.Progress.DeadlineExceeded:
		return Verdict{v1alpha1.PhasePaused, v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf(
			"no new pod became available within %s, with %s; mend the template, or run %s or %s", p.deadline(), p.progress(), p.command("resume"), p.command("cancel"))}
	case p.halted():
		return Verdict{v1alpha1.PhasePaused, v1alpha1.ReasonPaused, fmt.Sprintf("paused with %s; %s goes on", p.progress(), p.command("resume"))}
	case p.awaitsResume():
		return Verdict{v1alpha1.PhasePaused, v1alpha1.ReasonAwaitingResume, fmt.Sprintf(
			"step %d is done, with %s; %s takes the next", p.status.Steps.Started, p.progress(), p.command("resume"))}
	case failed != nil:
		return Verdict{v1alpha1.PhaseFailed, v1alpha1.ReasonPodsFailed, fmt.Sprintf(
			"pod %s has failed, and %s; see its logs, then mend the template or delete the pod to have another", failed.Name, p.whyNoRestart())}
	case p.blocked():
		reason := v1alpha1.ReasonPodRefused
		if p.shortfall.Kind == NoRoom {
			reason = v1alpha1.ReasonNoRoom
		}
		return Verdict{v1alpha1.PhaseBlocked, reason, fmt.Sprintf("a new pod %s. %s", p.shortfall.Message, p.wayOut())}
	case p.overdue() && !p.status.Progress.Deployed:
		return Verdict{v1alpha1.PhaseFailed, v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf(
			"no pod became available within %s, with %s; see the pods' events and logs", p.deadline(), p.progress())}
	case p.lacksBudget():
		return Verdict{v1alpha1.PhaseBlocked, v1alpha1.ReasonNoBudget,
			"the strategy allows no second pod, and the last one is not removed unless that is asked for; set spec.strategy.maxUnavailable to 1"}
	case unresized != nil && p.unproven() == 0 && p.reached()+count(p.old, p.keepsRunning) >= p.Replicas:
		return Verdict{v1alpha1.PhaseBlocked, v1alpha1.ReasonResizeRefused, fmt.Sprintf(
			"pod %s keeps its size: %s. Free room for it, delete it, or set spec.strategy.resize to PreferInPlace", unresized.Name, unresized.Resize.Refusal)}
	case p.status.RolledBack:
		return Verdict{phase, v1alpha1.ReasonRolledBack, fmt.Sprintf(
			"revision %s was rolled back, since no new pod became available within %s; %s", p.Update, p.deadline(), p.wayBack())}
	case p.status.Cancelled():
		return Verdict{phase, v1alpha1.ReasonCancelled, fmt.Sprintf("revision %s was cancelled; %s", p.Update, p.wayBack())}
	case p.growing != "":
		return Verdict{phase, v1alpha1.ReasonNodeComing, fmt.Sprintf("%s; a node is coming from group %s", p.progress(), p.growing)}
	case slices.ContainsFunc(p.old, p.resizesInPlace) || len(p.plan.Relabel) > 0:
		return Verdict{phase, v1alpha1.ReasonResizing, "resizing in place, with " + p.progress()}
	case !p.updating && count(p.updated, p.settled) == p.Replicas && len(p.plan.Remove) == 0:
		return Verdict{phase, v1alpha1.ReasonComplete, p.progress()}
	}
	return Verdict{phase, v1alpha1.ReasonProgressing, p.progress() + p.waitingFor()}
}

func (p *planner) progress() string {
	available, state := count(p.updated, p.available), "available"
	if p.updating {
		state = "updated and available"
	}
	text := fmt.Sprintf("%d of %d pods %s", available, p.Replicas, state)
	if finished := count(p.updated, p.settled) - available; finished > 0 {
		text += fmt.Sprintf(", %d finished", finished)
	}
	return text
}

func (p *planner) waitingFor() string {
	switch steps := p.status.Steps; {
	case p.shortfall != nil && p.shortfall.Kind == Passing:
		return "; a new pod " + p.shortfall.Message
	case steps != nil && steps.CompletedAt != nil && p.limit < p.Replicas:
		return fmt.Sprintf("; the next step comes %s after the last", p.spec.Strategy.StepInterval.Duration)
	case slices.ContainsFunc(p.updated, func(pod *Pod) bool { return pod.Gated }):
		return "; holding an old pod's room until it has stopped"
	case p.updating && p.oldLeaving() > 0 && !p.awaitsPod():
		return "; waiting for old pods to stop"
	}
	return ""
}

func (p *planner) wayBack() string {
	if p.updating {
		return fmt.Sprintf("going back to %s, with %d of %d pods available", p.target, count(p.updated, p.available), p.Replicas)
	}
	return fmt.Sprintf("%s, of %s. Change the template, or run %s", p.progress(), p.target, p.command("retry"))
}

func (p *planner) wayOut() string {
	remedy := cmp.Or(p.shortfall.Remedy, map[ShortfallKind]string{
		NoRoom:    "free room, add a node or ask for less",
		OverQuota: "raise the quota or ask for less",
		Refused:   "mend the template or what refuses it",
	}[p.shortfall.Kind])
	needs, allowed := p.shortfall.Needs, p.unavailableForRoom()
	switch {
	case needs > 0 && p.spec.Strategy.Order == v1alpha1.OrderCreateFirst:
		return fmt.Sprintf("Removing %s would make room: set spec.strategy.order to Auto and maxUnavailable to at least %d, or %s", words.Count(needs, "old pod"), allowed, remedy)
	case needs > 0:
		return fmt.Sprintf("Removing %s would make room: set spec.strategy.maxUnavailable to %d, or %s", words.Count(needs, "old pod"), allowed, remedy)
	case p.target != p.status.CurrentRevision:
		return fmt.Sprintf("Removing old pods would not help: %s, or run %s", remedy, p.command("cancel"))
	}
	return "To go on, " + remedy
}

// unavailableForRoom is the maxUnavailable that would let the old pods go whose room a new one needs.
func (p *planner) unavailableForRoom() int {
	return p.Unavailable + p.shortfall.Needs - (p.serving() - p.minAvailable())
}

// neededStrategy says for programs what the verdict's message says for people.
func (p *planner) neededStrategy(reason string) *v1alpha1.StrategyChange {
	switch {
	case reason == v1alpha1.ReasonNoBudget:
		return &v1alpha1.StrategyChange{MaxUnavailable: 1}
	case reason == v1alpha1.ReasonResizeRefused:
		return &v1alpha1.StrategyChange{Resize: v1alpha1.ResizePreferInPlace}
	case reason != v1alpha1.ReasonNoRoom && reason != v1alpha1.ReasonPodRefused, p.shortfall.Needs == 0:
		return nil
	}
	change := &v1alpha1.StrategyChange{MaxUnavailable: int32(p.unavailableForRoom())}
	if p.spec.Strategy.Order == v1alpha1.OrderCreateFirst {
		change.Order = v1alpha1.OrderAuto
	}
	return change
}

func (p *planner) whyNoRestart() string {
	if p.spec.Restart.Policy == corev1.RestartPolicyNever {
		return "spec.restart.policy is Never"
	}
	return fmt.Sprintf("spec.restart.maxTimes allows no more than %d restarts", p.spec.Restart.MaxTimes)
}

func (p *planner) lacksBudget() bool {
	return p.updating && p.Surge+p.Unavailable == 0 && p.unproven() == 0 && p.wantsNewPod() && p.shortfall == nil && p.deferred == 0
}

// leftAsItWas returns a pod that can be neither resized nor replaced, or nil.
func (p *planner) leftAsItWas() *Pod {
	i := slices.IndexFunc(p.old, func(pod *Pod) bool { return p.onlyResizes(pod) && p.refusalOf(pod) != "" })
	if i < 0 {
		return nil
	}
	return p.old[i]
}

func (p *planner) command(verb string) string {
	return fmt.Sprintf("`stowage rollout %s %s -n %s`", verb, p.Rollout.Name, p.Rollout.Namespace)
}
