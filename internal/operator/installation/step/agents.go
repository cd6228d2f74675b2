package step

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"stowage.dev/stowage/api/v1alpha1"
)

// batchDivisor has a tenth of the agents down at once, after the first.
const batchDivisor = 10

type agent struct {
	*corev1.Pod
	nodeName       string
	node           Node
	updated, ready bool
}

// agents are the DaemonSet's pods, by node name.
type agents struct {
	wanted *appsv1.DaemonSet
	pods   []agent
	// applied is whether the DaemonSet has the wanted template, and observed whether its controller has seen that.
	applied, observed bool
	// missing counts the nodes that are to have a pod, and have none.
	missing int
}

func (c *Cluster) countAgents(wanted *appsv1.DaemonSet) agents {
	a, revision := agents{wanted: wanted}, revisionOf(&wanted.Spec.Template)
	nodes := map[string]bool{}
	for _, pod := range c.podsOf(wanted.Name) {
		name, _ := daemonutil.GetTargetNodeName(pod) // it also knows that of a pod that is not bound yet
		node, exists := c.Nodes[name]
		if exists {
			_, ready := readySince(pod)
			a.pods, nodes[name] = append(a.pods, agent{pod, name, node, isOf(pod, revision), ready}), true
		}
	}
	slices.SortFunc(a.pods, func(x, y agent) int { return cmp.Compare(x.nodeName, y.nodeName) })
	if live := c.Agents; live != nil {
		a.applied = revisionOf(&live.Spec.Template) == revision
		a.observed = a.applied && live.Status.ObservedGeneration >= live.Generation
		a.missing = max(0, int(live.Status.DesiredNumberScheduled)-len(nodes))
	}
	return a
}

func (a agents) where(holds func(agent) bool) []agent {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p agent) bool { return !holds(p) })
}

func (a agents) on(node string) *agent {
	if i := slices.IndexFunc(a.pods, func(p agent) bool { return p.nodeName == node }); i >= 0 {
		return &a.pods[i]
	}
	return nil
}

// outdated leaves out the nodes that are down, where a deleted pod would not be replaced.
func (a agents) outdated() []agent {
	return a.where(func(p agent) bool { return p.node.Ready && !p.updated })
}

// ailing names the nodes without a working agent.
func (a agents) ailing() (nodes []string) {
	for _, p := range a.where(func(p agent) bool { return !p.ready || !p.node.Ready }) {
		nodes = append(nodes, p.nodeName)
	}
	return slices.Compact(nodes)
}

// down returns the pods that are not ready, and have no excuse. Excused is sorted.
func (a agents) down(excused []string) []agent {
	return a.where(func(p agent) bool {
		_, isExcused := slices.BinarySearch(excused, p.nodeName)
		return !p.ready && !isExcused
	})
}

func (a agents) done(excused []string) bool {
	return a.observed && a.missing == 0 && len(a.outdated()) == 0 && !slices.ContainsFunc(a.down(excused), func(p agent) bool { return p.node.Ready })
}

// chooseCanary prefers a node that an earlier attempt has broken, then one where
// the agent has real work. An excused node comes last, since it proves nothing by failing.
func (a agents) chooseCanary(excused []string) string {
	rank := func(p agent) int {
		switch _, isExcused := slices.BinarySearch(excused, p.nodeName); {
		case isExcused && !p.ready:
			return 3
		case !p.ready:
			return 0
		case p.node.Managed:
			return 1
		}
		return 2
	}
	candidates := a.outdated()
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(x, y agent) int { return cmp.Compare(rank(x), rank(y)) }).nodeName
}

func (a agents) toReplace(attempt *v1alpha1.Attempt) (pods []*corev1.Pod) {
	if !a.observed {
		return nil // a deleted pod would come back as it was
	}
	// A node that has gone down with its new agent counts, so that one which breaks nodes stops early.
	down := slices.DeleteFunc(a.down(attempt.Excused), func(p agent) bool { return !p.node.Ready && !p.updated })
	budget := max(1, (len(a.pods)+a.missing)/batchDivisor) - len(down) - a.missing
	for _, p := range a.outdated() {
		switch {
		case p.DeletionTimestamp != nil:
		case attempt.Canary != "" && p.nodeName != attempt.Canary:
		case attempt.Canary != "" || !p.ready:
			pods = append(pods, p.Pod)
		case budget > 0:
			pods, budget = append(pods, p.Pod), budget-1
		}
	}
	return pods
}

func (a agents) status() tally {
	t := newTally(a.wanted.Name, int32(a.missing))
	for _, p := range a.where(func(p agent) bool { return p.node.Ready }) {
		t.Desired++
		t.add(p.updated, p.ready)
	}
	return t
}
