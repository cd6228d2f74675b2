package step

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/verb"
)

// TestMain fixes the seed of the model test. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.steps", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// checkPlan holds every plan of every test to the budgets, given what the step could see.
func checkPlan(state State, plan *Plan) error {
	spec, target := &state.Rollout.Spec, plan.Status.Target()
	budget := budgetOf(spec)
	available := func(pod *Pod) bool {
		return pod.ready() && !state.Now.Before(pod.ReadySince.Add(time.Duration(spec.MinReadySeconds)*time.Second))
	}
	staying := slices.Clone(state.Pods)
	for _, removal := range plan.Remove {
		i := slices.Index(staying, removal.Pod)
		if i < 0 || removal.Pod.Terminating() {
			return fmt.Errorf("%s is removed twice", removal.Pod.Name)
		}
		staying = slices.Delete(staying, i, i+1)
	}

	// A pod that has done its work for good is as good as one that is available.
	done := count(staying, func(pod *Pod) bool { return pod.End == Succeeded && spec.Restart.Policy != corev1.RestartPolicyAlways })
	floor := budget.minAvailable()
	if spec.Strategy.Order == v1alpha1.OrderCreateFirst || templates[target].cards > cardsPerNode {
		floor = budget.Replicas
	}
	if before, after := count(state.Pods, available), count(staying, available); after < before && after+done < floor {
		return fmt.Errorf("the available pods go from %d to %d, and the floor is %d", before, after, floor)
	}
	if pods := count(staying, (*Pod).running) + len(plan.Create); len(plan.Create) > 0 && pods > budget.Replicas+budget.Surge {
		return fmt.Errorf("there would be %d pods, and the budget is %+v", pods, budget)
	}

	for i, pod := range plan.Create {
		twin := func(revision string, instance int) bool { return revision == pod.Revision && instance == pod.Instance }
		switch {
		case pod.Revision != target && pod.Revision != plan.Status.CurrentRevision:
			return fmt.Errorf("a pod of %s is created, which nobody wants", pod.Revision)
		case slices.ContainsFunc(plan.Create[:i], func(other NewPod) bool { return twin(other.Revision, other.Instance) }),
			slices.ContainsFunc(staying, func(other *Pod) bool { return other.running() && twin(other.Revision, other.Instance) }):
			return fmt.Errorf("there would be two of %s#%d", pod.Revision, pod.Instance)
		}
	}
	return nil
}

func drawStrategy(t *rapid.T) v1alpha1.RolloutStrategy {
	amount := func(label string, choices ...string) *intstr.IntOrString {
		if text := rapid.SampledFrom(choices).Draw(t, label); text != "" {
			return new(intstr.Parse(text))
		}
		return nil
	}
	seconds := func(label string, choices ...time.Duration) metav1.Duration {
		return metav1.Duration{Duration: rapid.SampledFrom(choices).Draw(t, label) * time.Second}
	}
	s := v1alpha1.RolloutStrategy{
		Order:    rapid.SampledFrom([]v1alpha1.Order{v1alpha1.OrderAuto, v1alpha1.OrderAuto, v1alpha1.OrderCreateFirst, v1alpha1.OrderDeleteFirst}).Draw(t, "order"),
		MaxSurge: amount("surge", "1", "0", "2", "25%", "100%"), MaxUnavailable: amount("unavailable", "1", "0", "2", "", "10%", "100%"),
		StepInterval: seconds("interval", 0, 0, 20), Manual: rapid.IntRange(0, 3).Draw(t, "manual") == 3, ProgressDeadline: new(seconds("deadline", 120, 0)),
		OnFailure: rapid.SampledFrom([]v1alpha1.FailureAction{v1alpha1.OnFailurePause, v1alpha1.OnFailureRollback}).Draw(t, "onFailure"),
		Resize:    rapid.SampledFrom([]v1alpha1.ResizePolicy{v1alpha1.ResizePreferInPlace, v1alpha1.ResizeInPlace, v1alpha1.ResizeReplace}).Draw(t, "resize"),
	}
	// The schema refuses these.
	noSurge, noLoss := s.MaxSurge.String() == "0", s.MaxUnavailable.String() == "0"
	if noSurge && (noLoss || s.Order == v1alpha1.OrderCreateFirst) {
		s.MaxSurge = new(intstr.FromInt32(1))
	}
	if noLoss && s.Order == v1alpha1.OrderDeleteFirst {
		s.MaxUnavailable = new(intstr.FromInt32(1))
	}
	return s
}

// actions are what people, the controller and the cluster may do, in any order.
func (c *cluster) actions() map[string]func(*rapid.T) {
	somePod := func(t *rapid.T, fit func(*Pod) bool) int {
		var fitting []int
		for i := range c.pods {
			if fit(&c.pods[i]) {
				fitting = append(fitting, i)
			}
		}
		if len(fitting) == 0 {
			t.Skip()
		}
		return rapid.SampledFrom(fitting).Draw(t, "pod")
	}
	onNode := func(pod *Pod) bool { return pod.running() && pod.Node != "" }
	reconcile := func(t *rapid.T) {
		lag := rapid.IntRange(0, 5)
		c.reconcileWith(faults{lag.Draw(t, "podLag"), lag.Draw(t, "rolloutLag"), rapid.SampledFrom([]int{math.MaxInt, math.MaxInt, 1, 2, 3, 4}).Draw(t, "writes")})
	}
	return map[string]func(*rapid.T){
		"reconcile": reconcile, "reconcile again": reconcile,
		"reconcile and turn": func(t *rapid.T) { reconcile(t); c.turn() },
		"turn":               func(*rapid.T) { c.turn() },
		"move":               func(t *rapid.T) { c.move(somePod(t, func(*Pod) bool { return true })) },
		"time passes": func(t *rapid.T) {
			c.now = c.now.Add(rapid.SampledFrom([]time.Duration{1, 10, 25, 130}).Draw(t, "seconds") * time.Second)
		},

		"roll":     func(t *rapid.T) { c.roll(rapid.SampledFrom(slices.Sorted(maps.Keys(templates))).Draw(t, "template")) },
		"scale":    func(t *rapid.T) { _ = c.tell(verb.Scale(rapid.Int32Range(0, 6).Draw(t, "replicas"))) },
		"strategy": func(t *rapid.T) { c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy = drawStrategy(t) }) },
		"verb": func(t *rapid.T) {
			verbs := map[string]verb.Verb{"pause": verb.Pause, "resume": verb.Resume, "cancel": verb.Cancel, "retry": verb.Retry}
			_ = c.tell(verbs[rapid.SampledFrom(slices.Sorted(maps.Keys(verbs))).Draw(t, "verb")]) // a refusal changes nothing
		},

		"pod has trouble": func(t *rapid.T) {
			i := somePod(t, onNode)
			c.changing()
			switch pod := &c.pods[i]; rapid.SampledFrom([]string{"unready", "deleted", "ends", "resize refused"}).Draw(t, "trouble") {
			case "unready":
				pod.ReadySince = time.Time{}
			case "deleted":
				c.delete(i)
			case "ends":
				c.end(i, rapid.SampledFrom([]End{Failed, Succeeded, Evicted}).Draw(t, "end"))
			default:
				if pod.Resize != nil && !pod.Resize.Done {
					pod.Resize = &Resize{To: pod.Resize.To, Refusal: "no room"}
				}
			}
		},
		"others come and go": func(t *rapid.T) {
			c.changing()
			if node := rapid.IntRange(0, len(c.strangers)-1).Draw(t, "node"); c.strangers[node] > 0 {
				c.strangers[node]--
			} else {
				c.rivals++
			}
		},
	}
}

func (c *cluster) reason() string {
	return meta.FindStatusCondition(c.rollout.Status.Conditions, v1alpha1.ConditionReady).Reason
}

// mend does what the Rollout's messages would have a person do, and gives it no more room than it must have.
func (c *cluster) mend(revision string) {
	c.changing()
	budget, widest := budgetOf(&c.rollout.Spec), min(templates[c.rollout.Status.CurrentRevision].cards, cardsPerNode)
	for i := len(c.pods) - 1; i >= 0; i-- {
		pod := &c.pods[i]
		if widest = max(widest, min(templates[pod.Revision].cards, cardsPerNode)); pod.End != NotEnded || pod.Resize != nil && pod.Resize.Refusal != "" {
			c.delete(i)
		}
	}
	cards := budget.Replicas * widest
	if budget.Unavailable == 0 || c.rollout.Spec.Strategy.Order == v1alpha1.OrderCreateFirst {
		cards++
	}
	c.strangers, c.rivals = make([]int, max(len(c.strangers), (cards+1)/cardsPerNode)), 0
	if budget.Surge+budget.Unavailable == 0 {
		c.edit(func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxUnavailable = new(intstr.FromInt32(1)) })
	}
	c.roll(revision)
	for range 2 + budget.Replicas {
		c.wait(5 * time.Minute)
		_, _ = c.tell(verb.Retry), c.tell(verb.Resume)
	}
	c.wait(5 * time.Minute)
}

func TestAnyHistoryKeepsTheBudgetsAndConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t, rapid.IntRange(1, 4).Draw(t, "nodes"), v1alpha1.RolloutSpec{
			Replicas: new(rapid.Int32Range(1, 6).Draw(t, "replicas")), Strategy: drawStrategy(t), MinReadySeconds: rapid.SampledFrom([]int32{0, 10}).Draw(t, "minReady"),
			Restart: v1alpha1.Restart{
				Policy:   rapid.SampledFrom([]corev1.RestartPolicy{corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever}).Draw(t, "restart"),
				Interval: metav1.Duration{Duration: rapid.SampledFrom([]time.Duration{0, 15 * time.Second}).Draw(t, "restartInterval")},
			},
		})
		if rapid.IntRange(0, 4).Draw(t, "young") < 4 {
			c.wait(time.Minute)
		}
		t.Repeat(c.actions())

		// Left alone, it finishes or says why not. Only a pod that never becomes ready can keep it waiting.
		c.wait(15 * time.Minute)
		if reason := c.reason(); (reason == v1alpha1.ReasonProgressing || reason == v1alpha1.ReasonResizing) && c.census()["broken"] == 0 {
			t.Fatalf("it hangs: %s", c)
		}

		final := rapid.SampledFrom([]string{"v1", "v1-larger", "v2"}).Draw(t, "final")
		c.mend(final)
		replicas := int(*c.rollout.Spec.Replicas)
		if c.reason() != v1alpha1.ReasonComplete || c.rollout.Status.CurrentRevision != final || len(c.pods) != replicas ||
			slices.ContainsFunc(c.pods, func(pod Pod) bool { return pod.Revision != final || !pod.ready() || pod.Resize != nil }) {
			t.Fatalf("it has not converged on %s: %s", final, c)
		}
		if c.reconcile() || !c.wakeAt.IsZero() {
			t.Fatalf("it is not idle: %s", c)
		}
	})
}
