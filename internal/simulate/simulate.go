// Package simulate places a list of pods on a list of nodes, offline, and
// accounts for the result.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// Result is how a simulation ended. It is the output of `stowage simulate -o json`.
type Result struct {
	Policy placement.Policy `json:"policy"`
	Nodes  int              `json:"nodes"`
	Cards  int              `json:"cards"`

	Pods    int `json:"pods"`
	Placed  int `json:"placed"`
	Refused int `json:"refused"`

	// DemandedCards is what all the pods asked for. A share of memory counts as
	// its part of the largest card.
	DemandedCards float64 `json:"demandedCards"`
	// AllocatedCards counts each card by the larger of its compute and memory in use.
	AllocatedCards   float64 `json:"allocatedCards"`
	AllocatedPercent float64 `json:"allocatedPercent"`
	// AllocatedPercentAtFullDemand is AllocatedPercent at the moment when the
	// pods so far had asked for all the cards, if they ever did.
	AllocatedPercentAtFullDemand *float64 `json:"allocatedPercentAtFullDemand,omitempty"`

	// Pools sums the exclusive and shared CPU pools over the nodes.
	Pools []Pool `json:"cpuPools,omitempty"`

	Idle     []Idle     `json:"idle"`
	Refusals []Refusals `json:"refusals"`

	// Placements has each pod in turn: as bound, or as it came if it was refused.
	Placements []*corev1.Pod `json:"-"`
	// Curve is how allocation grew with demand. Only [Record] fills it.
	Curve []Point `json:"-"`
}

// Refusals is the pods that were refused for one reason.
type Refusals struct {
	Reason string `json:"reason"`
	Pods   int    `json:"pods"`
	// First explains the first of them.
	First string `json:"first"`
}

// Run places the pods in order, one at a time. None leaves, and none is
// preempted or tried again. It calls progress, if not nil, after each.
func Run(ctx context.Context, start *whatif.Snapshot, pods []*corev1.Pod, policy placement.Policy, progress func(done int)) (*Result, error) {
	return simulate(ctx, start, pods, policy, progress, false)
}

// Record is [Run], and also samples the result's Curve. The samples fall at
// the same demands under every policy.
func Record(ctx context.Context, start *whatif.Snapshot, pods []*corev1.Pod, policy placement.Policy, progress func(done int)) (*Result, error) {
	return simulate(ctx, start, pods, policy, progress, true)
}

func simulate(ctx context.Context, start *whatif.Snapshot, pods []*corev1.Pod, policy placement.Policy, progress func(done int), record bool) (*Result, error) {
	cluster, err := whatif.New(ctx, start, policy)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if policy == placement.FGD {
		// As in its paper, FGD is told the whole workload. No other policy sees a pod before its turn.
		for _, pod := range pods {
			if err := cluster.AddPod(pod); err != nil {
				return nil, err
			}
		}
	}
	nodes, err := cluster.Nodes()
	if err != nil {
		return nil, err
	}
	r := newRun(cluster, nodes)
	r.Policy = policy
	if record {
		if r.curve, err = newCurve(pods, r.largestCard); err != nil {
			return nil, err
		}
	}
	for i, pod := range pods {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := r.place(ctx, pod); err != nil {
			return nil, fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		if progress != nil {
			progress(i + 1)
		}
	}
	return r.finish()
}

type run struct {
	Result
	cluster     *whatif.Cluster
	largestCard int64                        // in MiB
	demanded    int64                        // in percent of a card
	unserved    map[string]*placement.Demand // the refused pods that want cards, by shape
	curve       *curve                       // nil unless it is recorded
}

func newRun(cluster *whatif.Cluster, nodes []placement.Node) *run {
	r := &run{cluster: cluster, unserved: map[string]*placement.Demand{}}
	r.Nodes, r.Refusals = len(nodes), []Refusals{}
	for _, node := range nodes {
		r.Cards += len(node.Cards)
		for _, card := range node.Cards {
			r.largestCard = max(r.largestCard, card.MemoryMiB)
		}
	}
	return r
}

func (r *run) place(ctx context.Context, pod *corev1.Pod) error {
	demand, err := request.Demand(pod)
	if err != nil {
		return err
	}
	bound, refusal, err := r.cluster.Place(ctx, pod)
	if err != nil {
		return err
	}
	r.Pods++
	if refusal == nil {
		r.Placed++
		r.Placements = append(r.Placements, bound)
	} else {
		r.Placements = append(r.Placements, pod)
		r.refuse(pod, demand, refusal)
	}

	r.demanded += demand.Size(r.largestCard)
	return r.measure()
}

// measure sums the cards only when a figure is due, since that visits every node.
func (r *run) measure() error {
	justFull := r.AllocatedPercentAtFullDemand == nil && r.Cards > 0 && r.demanded >= int64(r.Cards)*placement.WholeCard
	if !justFull && !r.curve.due(r.demanded) {
		return nil
	}
	nodes, err := r.cluster.Nodes()
	if err != nil {
		return err
	}
	if justFull {
		r.AllocatedPercentAtFullDemand = new(float64(allocated(nodes)) / float64(r.Cards))
	}
	if r.curve != nil {
		r.curve.add(r.demanded, allocated(nodes))
	}
	return nil
}

func (r *run) refuse(pod *corev1.Pod, demand *placement.Demand, refusal *whatif.Refusal) {
	r.Refused++
	if demand.WantsCards() {
		r.unserved[demand.Key()] = demand
	}
	reason := refusal.Reason()
	at := slices.IndexFunc(r.Refusals, func(other Refusals) bool { return other.Reason == reason })
	if at < 0 {
		at = len(r.Refusals)
		r.Refusals = append(r.Refusals, Refusals{Reason: reason, First: pod.Name + ": " + refusal.String()})
	}
	r.Refusals[at].Pods++
}

func (r *run) finish() (*Result, error) {
	nodes, err := r.cluster.Nodes()
	if err != nil {
		return nil, err
	}
	r.DemandedCards = inCards(r.demanded)
	r.AllocatedCards = inCards(allocated(nodes))
	r.AllocatedPercent = float64(allocated(nodes)) / float64(max(1, r.Cards))
	if r.curve != nil {
		r.curve.add(r.demanded, allocated(nodes))
		r.Curve = r.curve.points
	}
	r.Pools = sumPools(nodes)
	r.Idle = idleByCause(nodes, r.unserved)
	slices.SortStableFunc(r.Refusals, func(a, b Refusals) int { return cmp.Compare(b.Pods, a.Pods) })
	return &r.Result, nil
}

func allocated(nodes []placement.Node) (percent int64) {
	for _, node := range nodes {
		for _, card := range node.Cards {
			percent += card.Allocated()
		}
	}
	return percent
}

func inCards(percent int64) float64 { return float64(percent) / placement.WholeCard }
