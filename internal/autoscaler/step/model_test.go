package step_test

import (
	"context"
	"errors"
	"flag"
	"log"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// scratch spares each of thousands of plans the building of a scheduler.
var scratch *whatif.Cluster

// TestMain fixes the seed of the model test. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	var err error
	scratch, err = whatif.New(context.Background(), &whatif.Snapshot{}, placement.Stowage)
	if err := errors.Join(err, flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "100"), flag.Set("rapid.steps", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// The story buys, fails over, cleans up, drains and removes. Each run dies at another of its writes.
func TestDyingAfterAnyWriteChangesNothing(t *testing.T) {
	for fatal := 0; ; fatal++ {
		l, cheap := twoPrices(t)
		cheap.fate = errs
		l.config.Backoff.Initial, l.config.Backoff.Max = time.Hour, time.Hour
		died := false
		until := func(holds func() bool) {
			for began := l.now; !holds(); l.advance() {
				l.want(l.now.Sub(began) < time.Hour, "an end")
				if died {
					l.pass(math.MaxInt)
				} else {
					died = l.pass(fatal - l.effects)
				}
			}
		}
		until(func() bool { return len(l.podsOn("")) == 0 })
		l.deletePod(l.podsOn("dear-1")[0])
		until(func() bool { return len(l.nodes) == 1 && l.atRest() })
		slices.Sort(l.resizes)
		l.wantResizes("cheap 0>2", "cheap 2>0", "dear 0>2", "dear 2>1")
		l.want(len(l.evicted) == 1 && len(l.podsOn("")) == 0, "one pod moved")
		if !died {
			l.want(fatal > 20, "a story of some length")
			return
		}
	}
}

// wanted counts the pods that are to run.
func (l *lab) wanted() int {
	return len(slices.DeleteFunc(slices.Clone(l.pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }))
}

// hopeful counts the servers that are or will be open nodes, those that are being asked for included.
func (l *lab) hopeful() (servers int) {
	for _, p := range l.pools {
		status := l.group(p.Name).Status
		for _, s := range p.servers {
			if s.fate == joins && !slices.ContainsFunc(status.Removals, func(r v1alpha1.NodeRemoval) bool { return r.Node == s.name }) {
				servers++
			}
		}
		if resize := status.Resize; resize != nil && int(resize.From) == p.Size {
			servers += int(max(0, resize.To-resize.From))
		}
	}
	return servers
}

// The lab itself fails the test if a wrong server is named, one goes with a pod on it, or a pinned pod is evicted.
func TestNoFaultBuysTooMuchOrLeavesAnythingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLab(t)
		l.addGroup("cheap", "1", rapid.IntRange(0, 3).Draw(t, "cheap"))
		l.addGroup("dear", "2", rapid.IntRange(0, 3).Draw(t, "dear"))
		l.keepsNodes = rapid.Bool().Draw(t, "keepsNodes")
		rarely := func(t *rapid.T, label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
		passes := func(t *rapid.T) {
			for range rapid.IntRange(1, 8).Draw(t, "passes") {
				l.advance()
				l.news = nil
				died := l.pass(rapid.SampledFrom([]int{math.MaxInt, math.MaxInt, math.MaxInt, 1, 2, 3}).Draw(t, "effects"))
				// What is written of a plan's statuses may show a purchase, and not yet the failure that it makes up for.
				if !died && slices.ContainsFunc(l.news, func(d v1alpha1.ScalingDecision) bool { return d.Action == v1alpha1.ActionScaleUp }) {
					l.want((l.hopeful()-1)*podsPerNode < len(l.pods), "no node bought that no pod needs")
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"pass": passes, "pass again": passes, "pass once more": passes,
			"submit": func(t *rapid.T) {
				for range min(rapid.IntRange(1, 4).Draw(t, "pods"), 10-l.wanted()) {
					if pod := l.addPod(""); rarely(t, "pinned") {
						pod.Annotations[decide.AnnotationSafeToEvict] = "false"
					}
				}
			},
			"finish": func(t *rapid.T) {
				for range min(rapid.IntRange(1, 4).Draw(t, "pods"), len(l.pods)) {
					l.deletePod(l.pods[rapid.IntRange(0, len(l.pods)-1).Draw(t, "pod")])
				}
			},
			"afflict a group": func(t *rapid.T) {
				p := l.pools[rapid.IntRange(0, 1).Draw(t, "group")]
				p.quotaFull, p.fate = rarely(t, "quota"), rapid.SampledFrom([]fate{joins, joins, errs, neverJoins}).Draw(t, "fate")
			},
			"afflict all": func(t *rapid.T) {
				l.cloudDown, l.refusesEvictions = rarely(t, "down"), rarely(t, "budget")
				l.loses = rapid.SampledFrom([]loss{nothingLost, nothingLost, requestLost, replyLost}).Draw(t, "loss")
			},
		})

		l.cloudDown, l.refusesEvictions, l.loses = false, false, nothingLost
		for _, p := range l.pools {
			p.quotaFull, p.fate = false, joins
		}
		for _, pod := range l.pods {
			clear(pod.Annotations)
		}
		needed := (l.wanted() + podsPerNode - 1) / podsPerNode
		l.until("all pods run on the fewest nodes", func() bool {
			return l.atRest() && len(l.podsOn("")) == 0 && len(l.nodes) == needed && l.pools[0].Size+l.pools[1].Size == needed
		})
	})
}
