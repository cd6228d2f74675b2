package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"stowage.dev/stowage/internal/sandbox"
)

// roundLength is the time over which a round of faults is spread.
const roundLength = 135 * time.Second

// Each user of the seed has a stream of its own.
const (
	churnStream = iota
	orderStream
	firstFaultStream
)

func (o options) kinds() []faultKind {
	return slices.DeleteFunc(slices.Clone(faultKinds), func(kind faultKind) bool { return o.spare && leadersMetric[kind.target] != "" })
}

// schedule returns the faults in order, and the time between them.
func (o options) schedule() ([]faultKind, time.Duration) {
	dice := rand.New(rand.NewPCG(o.seed, orderStream))
	shuffled := func(kinds []faultKind) []faultKind {
		dice.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		return kinds
	}
	var round []faultKind
	for _, kind := range o.kinds() {
		round = append(round, slices.Repeat([]faultKind{kind}, kind.weight)...)
	}
	all := shuffled(o.kinds())
	for len(all) < o.faults {
		all = append(all, shuffled(round)...)
	}
	return all[:o.faults], roundLength / time.Duration(len(round))
}

type saboteur struct {
	cluster *cluster
	turns   map[sandbox.Component]*sync.Mutex

	mu     sync.Mutex
	caused map[string]int
}

func newSaboteur(c *cluster) *saboteur {
	s := &saboteur{cluster: c, turns: map[sandbox.Component]*sync.Mutex{}, caused: map[string]int{}}
	for _, kind := range faultKinds {
		s.turns[kind.target] = &sync.Mutex{}
	}
	return s
}

func (s *saboteur) run(ctx context.Context, o options) error {
	faults, ctx := errgroup.WithContext(ctx)
	kinds, interval := o.schedule()
	for i, kind := range kinds {
		if !pause(ctx, interval) {
			break
		}
		log.Printf("Fault %d of %d: %s", i+1, len(kinds), kind.name)
		faults.Go(func() error {
			if err := s.cause(ctx, fault{s.cluster, kind, rand.New(rand.NewPCG(o.seed, firstFaultStream+uint64(i)))}); err != nil {
				return fmt.Errorf("fault %d, %s: %w", i+1, kind.name, err)
			}
			log.Printf("Fault %d is over", i+1)
			return nil
		})
	}
	return faults.Wait()
}

func (s *saboteur) cause(ctx context.Context, f fault) error {
	if f.target != "" {
		s.turns[f.target].Lock()
		defer s.turns[f.target].Unlock()
	}
	if err := f.cause(f, ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caused[f.name]++
	return nil
}
