package step

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/verb"
)

type census = map[string]int

// running returns a cluster whose Rollout is complete, with a surge of 1 and a deadline of ten minutes.
func running(t *testing.T, nodes int, replicas, unavailable int32) *cluster {
	t.Helper()
	c := newCluster(t, nodes, v1alpha1.RolloutSpec{Replicas: &replicas, Strategy: v1alpha1.RolloutStrategy{
		MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(unavailable)), ProgressDeadline: &metav1.Duration{Duration: 10 * time.Minute},
	}})
	c.want(v1alpha1.ReasonComplete, census{"v1": int(replicas)})
	return c
}

// want checks where things come to rest.
func (c *cluster) want(reason string, pods census) {
	c.t.Helper()
	if c.pause(); c.reason() != reason || !cmp.Equal(c.census(), pods) {
		c.t.Fatalf("want %s with %v, got %s: %s", reason, pods, c.reason(), c)
	}
}

func (c *cluster) must(what verb.Verb) {
	c.t.Helper()
	if err := c.tell(what); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) first(revision string) int {
	return slices.IndexFunc(c.pods, func(pod Pod) bool { return pod.Revision == revision })
}

func TestWaitingPodsGetNoneOfAnUpdatesRoom(t *testing.T) {
	c := running(t, 3, 6, 2)
	c.rivals = 4
	c.roll("v2")
	c.want(v1alpha1.ReasonComplete, census{"v2": 6})
	if c.rivals != 4 {
		t.Errorf("%d rivals still wait, want 4", c.rivals)
	}
}

func TestAnUpdateGetsThereAtOneWriteAPass(t *testing.T) {
	for _, surge := range []int32{0, 1} {
		c := running(t, 2, 4, 1)
		c.rivals = 2
		c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxSurge = new(intstr.FromInt32(surge)) })
		c.roll("v2")
		for range 100 {
			c.reconcileWith(faults{writes: 1})
			c.turn()
		}
		if !cmp.Equal(c.census(), census{"v2": 4}) || c.rivals != 2 {
			t.Errorf("with a surge of %d: %s", surge, c)
		}
	}
}

func TestOneResumeBuysOneStep(t *testing.T) {
	c := running(t, 4, 3, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.Manual = true })
	c.roll("v2")
	c.wait(time.Hour)
	c.want(v1alpha1.ReasonAwaitingResume, census{"v1": 2, "v2": 1})
	c.must(verb.Resume)
	if err := c.tell(verb.Resume); err == nil {
		t.Error("a second resume was saved up")
	}
	c.want(v1alpha1.ReasonAwaitingResume, census{"v1": 1, "v2": 2})
	c.must(verb.Resume)
	c.want(v1alpha1.ReasonComplete, census{"v2": 3})
}

func TestStepsKeepTheirInterval(t *testing.T) {
	c := running(t, 4, 3, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.StepInterval.Duration = time.Hour })
	c.roll("v2")
	c.wait(time.Hour - time.Second)
	c.want(v1alpha1.ReasonProgressing, census{"v1": 2, "v2": 1})
	c.wait(time.Second)
	c.want(v1alpha1.ReasonProgressing, census{"v1": 1, "v2": 2})
	c.wait(time.Hour)
	c.want(v1alpha1.ReasonComplete, census{"v2": 3})
}

func TestAPausedUpdateScalesAndHealsButGoesNoFurther(t *testing.T) {
	c := running(t, 4, 4, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.MinReadySeconds = 10 })
	c.wait(time.Minute)
	c.roll("v2")
	c.wait(10 * time.Second)
	c.must(verb.Pause)
	c.wait(time.Hour)
	c.want(v1alpha1.ReasonPaused, census{"v1": 2, "v2": 2})

	c.delete(c.first("v1"))
	c.delete(c.first("v2"))
	c.want(v1alpha1.ReasonPaused, census{"v1": 2, "v2": 2})
	c.must(verb.Scale(6))
	c.wait(time.Minute)
	c.want(v1alpha1.ReasonPaused, census{"v1": 4, "v2": 2})
	c.must(verb.Scale(3))
	c.want(v1alpha1.ReasonPaused, census{"v1": 2, "v2": 1})

	c.must(verb.Resume)
	c.wait(time.Minute)
	c.want(v1alpha1.ReasonComplete, census{"v2": 3})
}

func TestAResizedPodMustLastBeforeTheNextIsResized(t *testing.T) {
	c := running(t, 1, 2, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.MinReadySeconds = 10 })
	c.wait(time.Minute)
	c.roll("v1-larger")
	c.wait(9 * time.Second)
	c.want(v1alpha1.ReasonResizing, census{"v1": 1, "v1-larger": 1})
	c.wait(10 * time.Second)
	c.want(v1alpha1.ReasonProgressing, census{"v1-larger": 2})
	c.wait(time.Second)
	c.want(v1alpha1.ReasonComplete, census{"v1-larger": 2})
}

func TestTheDeadline(t *testing.T) {
	c := running(t, 1, 2, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.OnFailure = v1alpha1.OnFailureRollback })
	c.roll("broken")
	c.wait(time.Hour) // which does not count
	c.want(v1alpha1.ReasonNoRoom, census{"v1": 2})

	c.strangers = append(c.strangers, 0)
	c.wait(10*time.Minute - time.Second)
	c.want(v1alpha1.ReasonProgressing, census{"v1": 2, "broken": 1})
	c.wait(time.Second)
	c.want(v1alpha1.ReasonRolledBack, census{"v1": 2})

	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.OnFailure = v1alpha1.OnFailurePause })
	c.pause()
	c.must(verb.Retry)
	c.wait(10 * time.Minute)
	c.want(v1alpha1.ReasonDeadlineExceeded, census{"v1": 2, "broken": 1})
	c.must(verb.Resume)
	c.wait(10*time.Minute - time.Second)
	c.want(v1alpha1.ReasonProgressing, census{"v1": 2, "broken": 1})
}

func TestAFirstDeploymentHasNothingToGoBackTo(t *testing.T) {
	c := newCluster(t, 1, v1alpha1.RolloutSpec{Replicas: new(int32(2)), Strategy: v1alpha1.RolloutStrategy{
		OnFailure: v1alpha1.OnFailureRollback, ProgressDeadline: &metav1.Duration{Duration: time.Minute},
	}})
	c.roll("broken")
	c.wait(time.Minute)
	c.want(v1alpha1.ReasonDeadlineExceeded, census{"broken": 2})
	c.roll("v2")
	c.want(v1alpha1.ReasonComplete, census{"v2": 2})
}

func TestTheLastPodGoesOnlyWhenThatIsAskedFor(t *testing.T) {
	c := running(t, 1, 1, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxUnavailable = nil })
	c.roll("wide")
	if c.want(v1alpha1.ReasonNoRoom, census{"v1": 1}); !strings.Contains(c.rollout.Status.Message, "maxUnavailable to 1") {
		t.Errorf("no way out in: %s", c.rollout.Status.Message)
	}
	c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxUnavailable = new(intstr.FromInt32(1)) })
	c.want(v1alpha1.ReasonComplete, census{"wide": 1})
}

func TestRestartsWaitLongerEachTimeUpToTheLimit(t *testing.T) {
	c := running(t, 1, 1, 0)
	c.edit(func(spec *v1alpha1.RolloutSpec) {
		spec.Restart = v1alpha1.Restart{
			Policy: corev1.RestartPolicyOnFailure, Interval: metav1.Duration{Duration: 5 * time.Second}, Backoff: metav1.Duration{Duration: 10 * time.Second}, MaxTimes: 2,
		}
	})
	for _, wait := range []time.Duration{5 * time.Second, 15 * time.Second} {
		c.end(0, Failed)
		c.wait(wait - time.Second)
		c.want(v1alpha1.ReasonProgressing, census{"v1": 1})
		c.wait(time.Second)
		c.want(v1alpha1.ReasonComplete, census{"v1": 1})
	}

	// An eviction is not counted, and a long life clears the count.
	c.end(0, Evicted)
	if c.wait(time.Minute); c.pods[0].Restarts != 2 || !c.pods[0].ready() {
		t.Fatalf("after an eviction: %s", c)
	}
	c.wait(forgivenAfter)
	for _, reason := range []string{v1alpha1.ReasonComplete, v1alpha1.ReasonComplete, v1alpha1.ReasonPodsFailed} {
		c.end(0, Failed)
		c.wait(time.Minute)
		c.want(reason, census{"v1": 1})
	}
}

func TestBudgetOf(t *testing.T) {
	for _, c := range []struct {
		order              v1alpha1.Order
		surge, unavailable string
		want               Budget
	}{
		{v1alpha1.OrderAuto, "25%", "", Budget{1, 1, 0}},
		{v1alpha1.OrderAuto, "25%", "", Budget{2, 1, 1}},
		{v1alpha1.OrderAuto, "25%", "", Budget{10, 3, 3}},
		{v1alpha1.OrderAuto, "25%", "25%", Budget{10, 3, 2}},
		{v1alpha1.OrderAuto, "0", "10%", Budget{5, 0, 1}},
		{v1alpha1.OrderAuto, "2", "9", Budget{3, 2, 3}},
		{v1alpha1.OrderAuto, "25%", "", Budget{0, 0, 0}},
		{v1alpha1.OrderDeleteFirst, "2", "1", Budget{3, 0, 1}},
	} {
		spec := v1alpha1.RolloutSpec{Replicas: new(int32(c.want.Replicas)), Strategy: v1alpha1.RolloutStrategy{Order: c.order, MaxSurge: new(intstr.Parse(c.surge))}}
		if c.unavailable != "" {
			spec.Strategy.MaxUnavailable = new(intstr.Parse(c.unavailable))
		}
		if got := budgetOf(&spec); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
