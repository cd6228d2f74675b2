package replay

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/autoscaler/decide"
)

// autoscaler is all that differs between the two sides of a comparison.
type autoscaler interface {
	grow(ctx context.Context, world decide.World, waiting []*corev1.Pod) ([]decide.Purchase, error)
	unneeded(ctx context.Context, world decide.World) ([]decide.Removal, error)
}

type stowage struct{}

func (stowage) grow(ctx context.Context, world decide.World, waiting []*corev1.Pod) ([]decide.Purchase, error) {
	growth, err := decide.Grow(ctx, world, waiting)
	if err != nil {
		return nil, err
	}
	return growth.Purchases, nil
}

func (stowage) unneeded(ctx context.Context, world decide.World) ([]decide.Removal, error) {
	var candidates []string
	for _, g := range world.Groups {
		candidates = append(candidates, g.Nodes...)
	}
	shrinkage, err := decide.Shrink(ctx, world, candidates, decide.DefaultRules)
	if err != nil {
		return nil, err
	}
	return shrinkage.Unneeded, nil
}
