package step

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
)

// planner is a step in the making. Its pods are as they will be once the plan so far is carried out.
type planner struct {
	State
	Budget
	room   Room
	spec   *v1alpha1.RolloutSpec
	plan   Plan
	status *v1alpha1.RolloutStatus // the plan's

	// target is the revision that the pods are brought to.
	target string
	// updating says that there is something to bring to it.
	updating bool
	// stepped says that this goes in steps.
	stepped bool
	// limit is the most pods of the target that there may be for now.
	limit int

	// updated and old are the pods that keep their places, worst first.
	updated, old []*Pod
	// leaving are the deleted pods that are expected to go.
	leaving []*Pod
	// added counts the new pods of the target, and standIns those of the current
	// revision. Both include the deferred, which a later step will create.
	added, standIns, deferred int

	// ended are the pods that are restarted in this step, until a new pod inherits from them.
	ended []*Pod
	// instances are the numbers in use, by revision.
	instances map[string]sets.Set[int]

	// begun are the old pods whose resize starts in this step.
	begun sets.Set[*Pod]

	shortfall *Shortfall
	// growing is a node group that a pod waits for.
	growing string
}

func newPlanner(state State, room Room) *planner {
	p := &planner{
		State: state, Budget: budgetOf(&state.Rollout.Spec), room: room, spec: &state.Rollout.Spec,
		plan: Plan{Status: *state.Rollout.Status.DeepCopy()}, instances: map[string]sets.Set[int]{}, begun: sets.New[*Pod](),
	}
	p.status = &p.plan.Status
	return p
}

// sortPods files each pod as updated, old or leaving, and removes those that are due for a restart.
func (p *planner) sortPods() {
	p.updating = p.target != p.status.CurrentRevision
	for _, pod := range p.Pods {
		if pod.Terminating() && !pod.Leaving(p.Now) {
			continue
		}
		p.updating = p.updating || !p.isUpdated(pod)
		switch {
		case pod.Terminating():
			p.leaving = append(p.leaving, pod)
			p.wakeAt(pod.overdueAt())
		case p.dueForRestart(pod):
			p.ended = append(p.ended, pod)
			p.remove(pod, HasEnded)
		case p.isUpdated(pod):
			p.updated = append(p.updated, pod)
		default:
			p.old = append(p.old, pod)
		}
		if pod.ready() {
			p.wakeAt(p.availableAt(pod))
			p.wakeAt(p.provenAt(pod))
		}
		if pod.running() && pod.Resize != nil && p.isUpdated(pod) {
			p.plan.Relabel = append(p.plan.Relabel, pod)
		}
	}
	slices.SortFunc(p.updated, p.worstFirst)
	slices.SortFunc(p.old, p.worstFirst)
}

func (p *planner) isUpdated(pod *Pod) bool {
	if pod.Resize != nil {
		return pod.Resize.To == p.target && pod.Resize.Done
	}
	return pod.Revision == p.target
}

func (p *planner) availableAt(pod *Pod) time.Time {
	return pod.ReadySince.Add(time.Duration(p.spec.MinReadySeconds) * time.Second)
}

func (p *planner) available(pod *Pod) bool {
	// Without a wait there is no need to trust the node's clock.
	return pod.ready() && (p.spec.MinReadySeconds == 0 || !p.Now.Before(p.availableAt(pod)))
}

// settled reports whether nothing more is expected of an updated pod.
func (p *planner) settled(pod *Pod) bool {
	return p.available(pod) && !p.Now.Before(p.provenAt(pod)) || pod.End == Succeeded && !p.restarts(pod)
}

// provenAt is when a pod that was resized has lasted as long at its new size as a new pod would have to.
func (p *planner) provenAt(pod *Pod) time.Time {
	resized := pod.ResizedAt
	if p.spec.MinReadySeconds == 0 {
		return time.Time{}
	} else if pod.Resize != nil {
		resized = p.Now
	}
	return resized.Add(time.Duration(p.spec.MinReadySeconds) * time.Second)
}

// total is the pods that count against replicas and maxSurge.
func (p *planner) total() int { return len(p.old) + len(p.updated) + p.added + p.standIns }

// reached is the pods that count against the limit.
func (p *planner) reached() int { return len(p.updated) + p.added + count(p.old, p.resizing) }

// unproven is those of them that have yet to become available.
func (p *planner) unproven() int { return p.reached() - count(p.updated, p.settled) }

// spendable is how many available pods may be removed.
func (p *planner) spendable() int {
	if p.spec.Strategy.Order == v1alpha1.OrderCreateFirst {
		return 0
	}
	return max(0, p.serving()-p.minAvailable())
}

func (p *planner) serving() int { return count(p.old, p.available) + count(p.updated, p.settled) }

func (p *planner) oldLeaving() int {
	return count(p.leaving, func(pod *Pod) bool { return !p.isUpdated(pod) })
}

func (p *planner) remove(pod *Pod, why Cause) {
	p.room.Leave(pod)
	p.drop(pod, why)
}

// drop removes a pod that the room already knows to be going.
func (p *planner) drop(pod *Pod, why Cause) {
	p.plan.Remove = append(p.plan.Remove, Removal{pod, why})
	is := func(other *Pod) bool { return other == pod }
	p.updated, p.old = slices.DeleteFunc(p.updated, is), slices.DeleteFunc(p.old, is)
	for _, pods := range []*[]*Pod{&p.plan.Nominate, &p.plan.Ungate, &p.plan.Relabel} {
		*pods = slices.DeleteFunc(*pods, is)
	}
	if pod.Node != "" && pod.End == NotEnded {
		p.leaving = append(p.leaving, pod)
	}
}

func (p *planner) isRemoved(pod *Pod) bool {
	return slices.ContainsFunc(p.plan.Remove, func(removal Removal) bool { return removal.Pod == pod })
}

// create adds a pod, which takes over the count of restarts from one that has ended.
func (p *planner) create(revision string, hold *Hold) {
	pod := NewPod{Revision: revision, Instance: p.nextInstance(revision), Hold: hold}
	if i := slices.IndexFunc(p.ended, func(ended *Pod) bool { return ended.Revision == revision }); i >= 0 {
		pod.Restarts = restartsAfter(p.ended[i])
		if !p.instances[revision].Has(p.ended[i].Instance) {
			pod.Instance = p.ended[i].Instance
		}
		p.ended = slices.Delete(p.ended, i, i+1)
	}
	p.instances[revision].Insert(pod.Instance)
	p.plan.Create = append(p.plan.Create, pod)
}

func (p *planner) nextInstance(revision string) int {
	taken, known := p.instances[revision]
	if !known {
		taken = sets.New[int]()
		for _, pod := range slices.Concat(p.updated, p.old) {
			// A pod that is resized brings its number along.
			if pod.Revision == revision || revision == p.target && (p.isUpdated(pod) || p.resizesInPlace(pod)) {
				taken.Insert(pod.Instance)
			}
		}
		p.instances[revision] = taken
	}
	instance := 0
	for taken.Has(instance) {
		instance++
	}
	return instance
}

func (p *planner) wakeAt(when time.Time) {
	if when.After(p.Now) && (p.plan.WakeAt.IsZero() || when.Before(p.plan.WakeAt)) {
		p.plan.WakeAt = when
	}
}

func count(pods []*Pod, matches func(*Pod) bool) (n int) {
	for _, pod := range pods {
		if matches(pod) {
			n++
		}
	}
	return n
}
