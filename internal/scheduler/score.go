package scheduler

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/internal/placement"
)

const (
	// scorePerCard turns a cost into a raw score.
	scorePerCard = 1e6
	// halvingCost is how much dearer than the cheapest a node is that scores half as much.
	halvingCost = 0.1 * scorePerCard
)

// Score returns the rise in cost, which NormalizeScore turns around.
func (pl *plugin) Score(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	c, err := cycleOf(state)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	node := pl.ledger.node(info)
	return int64(placement.AddedCost(&node, c.demand, c.model) * scorePerCard), nil
}

func (pl *plugin) ScoreExtensions() fwk.ScoreExtensions { return pl }

// NormalizeScore uses a fixed scale. Stretching the scores over the whole range
// would let a trifling difference in cost outvote the other plugins.
func (*plugin) NormalizeScore(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	if len(scores) == 0 {
		return nil
	}
	cheapest := slices.MinFunc(scores, func(a, b fwk.NodeScore) int { return cmp.Compare(a.Score, b.Score) }).Score
	for i := range scores {
		dearer := scores[i].Score - cheapest
		scores[i].Score = fwk.MaxScore - fwk.MaxScore*dearer/(halvingCost+dearer)
	}
	return nil
}
