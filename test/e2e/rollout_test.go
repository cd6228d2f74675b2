package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/verb"
)

func (l *lab) wantRefusal(name string, what verb.Verb, text string) {
	l.Helper()
	before := l.rollout(name)
	if refusal, ok := errors.AsType[verb.Refusal](l.tell(name, what)); ok {
		wantText(l.T, refusal.Error(), text)
	} else {
		l.Errorf("want a refusal with %q", text)
	}
	wantEqual(l.T, "the Rollout after a refusal", l.rollout(name), before)
}

func TestRolloutGoesBackAfterItsDeadline(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.deploy(l.newRollout("asr", 2, 1, percent(100)))
	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) {
		spec.Strategy.ProgressDeadline, spec.Strategy.OnFailure = &metav1.Duration{Duration: 2 * time.Second}, v1alpha1.OnFailureRollback
	})
	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), image("v2"), neverReady)
	back := l.inState("asr", v1alpha1.PhaseRunning, v1alpha1.ReasonRolledBack)
	l.awaitImages("asr", map[string]int{"app": 2})
	wantEqual(t, "ready pods", seen().FewestReady, 1)
	wantEqual(t, "the image in the spec", back.Spec.Template.Spec.Containers[0].Image, "v2")
	wantText(t, l.event("asr", v1alpha1.ReasonRolledBack), "no new pod became available within 2s")
}

func TestRolloutPausesAfterItsDeadline(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	l.deploy(l.newRollout("asr", 3, 0))
	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) {
		spec.Strategy.ProgressDeadline, spec.Template = &metav1.Duration{Duration: time.Second}, l.template("asr", image("v2"), neverReady)
	})
	l.inState("asr", v1alpha1.PhasePaused, v1alpha1.ReasonDeadlineExceeded)
	l.awaitImages("asr", map[string]int{"app": 3, "v2": 1})

	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) {
		spec.Strategy.ProgressDeadline, spec.Template = nil, l.template("asr", image("v3"))
	})
	l.complete("asr")
	l.awaitImages("asr", map[string]int{"v3": 3})
}

func TestCancelThenScaleUp(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.newRollout("asr", 3, 0)
	rollout.Spec.Strategy.Manual = true
	l.deploy(rollout)
	l.wantRefusal("asr", verb.Cancel, "no update is under way")

	l.roll("asr", image("v2"))
	l.inState("asr", v1alpha1.PhasePaused, v1alpha1.ReasonAwaitingResume)
	l.awaitImages("asr", map[string]int{"app": 2, "v2": 1})
	must(t, l.tell("asr", verb.Resume))
	l.awaitImages("asr", map[string]int{"app": 1, "v2": 2})
	wantText(t, l.inState("asr", v1alpha1.PhasePaused, v1alpha1.ReasonAwaitingResume).Status.Message, "step 2 is done")

	seen := l.watchBudget("asr")
	must(t, errors.Join(l.tell("asr", verb.Cancel), l.tell("asr", verb.Scale(5))))
	l.awaitImages("asr", map[string]int{"app": 5})
	if got := seen(); got.FewestReady != 3 || got.Created != 4 {
		t.Errorf("want 3 pods ready throughout and 4 created, got %+v", got)
	}
	wantEqual(t, "the image in the spec", l.inState("asr", v1alpha1.PhaseRunning, v1alpha1.ReasonCancelled).Spec.Template.Spec.Containers[0].Image, "v2")

	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) { spec.Strategy.Manual = false })
	must(t, l.tell("asr", verb.Retry))
	l.complete("asr")
	l.awaitImages("asr", map[string]int{"v2": 5})
}

func TestASecondUpdateInMidUpdate(t *testing.T) {
	t.Parallel()
	gated := func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test.stowage.dev/never"}}
	}
	for name, c := range map[string]struct {
		first podOption
		phase corev1.PodPhase
	}{
		"whose pod runs":            {neverReady, corev1.PodRunning},
		"whose pod only holds room": {gated, corev1.PodPending},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, shared, 1, 3)
			l.deploy(l.newRollout("asr", 3, 1, percent(100)))
			stillWait, seen := l.rivals(1), l.watchBudget("asr")
			l.roll("asr", percent(100), image("v2"), c.first)
			l.awaitImages("asr", map[string]int{"app": 2, "v2": 1})
			for _, pod := range l.podsOf("asr") {
				if pod.Spec.Containers[0].Image == "v2" {
					l.inPhase(pod.Name, c.phase)
				}
			}
			l.roll("asr", percent(100), image("v3"))
			l.complete("asr")
			l.awaitImages("asr", map[string]int{"v3": 3})
			if got := seen(); got.FewestReady != 2 || got.Created != 4 {
				t.Errorf("want 2 pods ready throughout and 4 created, got %+v", got)
			}
			stillWait()
		})
	}
}

func TestUndoAndTheHistoryLimit(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.newRollout("asr", 1, 0)
	rollout.Spec.RevisionHistoryLimit = new(int32(1))
	l.deploy(rollout)
	awaitHistory := func(want ...string) (history revision.History) {
		t.Helper()
		eventually(t, func() (err error) {
			history, err = revision.List(t.Context(), l, rollout)
			var got []string
			for _, r := range history {
				got = append(got, fmt.Sprint(r.Revision, " ", r.Template.Spec.Containers[0].Image))
			}
			return errors.Join(err, unless(slices.Equal(got, want), fmt.Sprintf("the history is %q, want %q", got, want)))
		})
		return history
	}
	l.wantRefusal("asr", verb.Undo(awaitHistory("1 app"), 0), "no earlier revision")
	for _, next := range []string{"v2", "v3"} {
		l.roll("asr", image(next))
		l.complete("asr")
	}
	must(t, l.tell("asr", verb.Undo(awaitHistory("2 v2", "3 v3"), 0)))
	l.awaitImages("asr", map[string]int{"v2": 1})
	awaitHistory("3 v3", "4 v2")

	// Spelling out a default is no new revision.
	before := l.uidsOf("asr")
	l.roll("asr", image("v2"), func(pod *corev1.Pod) { pod.Spec.DNSPolicy = corev1.DNSClusterFirst })
	l.complete("asr")
	wantEqual(t, "pods", l.uidsOf("asr"), before)
}

func TestRolloutServesAutoscalersAndDisruptionBudgets(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout, scale := l.deploy(l.newRollout("asr", 1, 0)), &autoscalingv1.Scale{}
	must(t, l.SubResource("scale").Get(t.Context(), rollout, scale))
	wantEqual(t, "scale", scale.Status, autoscalingv1.ScaleStatus{Replicas: 1, Selector: "app=asr"})
	scale.Spec.Replicas, scale.ResourceVersion = 3, "" // as kubectl scale does
	must(t, l.SubResource("scale").Update(t.Context(), rollout, client.WithSubResourceBody(scale)))
	l.complete("asr")

	// With maxUnavailable, the budget has to ask the pods' controller for its size.
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "asr"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: rollout.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1))},
	}
	l.create(budget)
	eventually(t, func() error {
		must(t, l.Get(t.Context(), client.ObjectKeyFromObject(budget), budget))
		return unless(budget.Status.ExpectedPods == 3 && budget.Status.DisruptionsAllowed == 1, fmt.Sprintf("the budget is %+v", budget.Status))
	})
	evicted := l.podsOf("asr")[0]
	must(t, l.SubResource("eviction").Create(t.Context(), &evicted, &policyv1.Eviction{}))
	eventually(t, func() error {
		return unless(l.pod(evicted.Name) == nil && len(l.pods()) == 3, "the evicted pod is not replaced")
	})
	l.wantInstances("asr", "0", "1", "2")
}

func TestDeletingARollout(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.deploy(l.newRollout("asr", 2, 0, slowToStop))
	// The garbage collector learns of a new kind within 30 s.
	must(t, verb.Delete(t.Context(), l, rollout))
	eventually(t, func() error { return unless(len(l.uidsOf("asr")) == 0, "pods are not being deleted") })
	wantEqual(t, "stopping pods", len(l.pods()), 2)

	must(t, verb.ForceDelete(t.Context(), l, l.rollout("asr")))
	wantEqual(t, "pods", len(l.pods()), 0)
	eventually(t, func() error {
		history, err := revision.List(t.Context(), l, rollout)
		return errors.Join(err, unless(len(history) == 0 && apierrors.IsNotFound(l.Get(t.Context(), client.ObjectKeyFromObject(rollout), rollout)), "something is left"))
	})
}

func TestARolloutTakesBackItsOrphansAndLetsGoARelabelledPod(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.deploy(l.newRollout("web", 2, 0))
	before := l.uidsOf("web")
	must(t, l.Delete(t.Context(), rollout, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	eventually(t, func() error { return l.Create(t.Context(), l.newRollout("web", 2, 0)) })
	l.complete("web")
	wantEqual(t, "pods", l.uidsOf("web"), before)
	l.wantInstances("web", "0", "1")

	aside := l.podsOf("web")[0]
	l.edit(&aside, func() { aside.Labels["app"] = "debugging" })
	l.await(aside.Name, "let go", func(pod *corev1.Pod) bool { return len(pod.OwnerReferences) == 0 })
	l.awaitImages("web", map[string]int{"app": 2})
}

func TestRestartPolicies(t *testing.T) {
	t.Parallel()
	exits := func(code string) podOption {
		return all(annotated(v1alpha1.AnnotationSandboxRunFor, "1ms"), annotated(v1alpha1.AnnotationSandboxExitCode, code))
	}
	for name, c := range map[string]struct {
		restart          v1alpha1.Restart
		pod              podOption
		phase            v1alpha1.RolloutPhase
		reason, restarts string
	}{
		"never":           {v1alpha1.Restart{Policy: corev1.RestartPolicyNever}, exits("1"), v1alpha1.PhaseFailed, v1alpha1.ReasonPodsFailed, ""},
		"up to a limit":   {v1alpha1.Restart{Policy: corev1.RestartPolicyOnFailure, MaxTimes: 2}, exits("1"), v1alpha1.PhaseFailed, v1alpha1.ReasonPodsFailed, "2"},
		"only on failure": {v1alpha1.Restart{Policy: corev1.RestartPolicyOnFailure, MaxTimes: 2}, exits("0"), v1alpha1.PhaseRunning, v1alpha1.ReasonComplete, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLabOf(t, shared, 1, "")
			rollout := l.newRollout("job", 1, 0, c.pod)
			rollout.Spec.Restart = c.restart
			l.create(rollout)
			var ended corev1.Pod
			lastEnds := func() error {
				pods := l.podsOf("job")
				if len(pods) != 1 || pods[0].UID == ended.UID || pods[0].Annotations[v1alpha1.AnnotationRestarts] != c.restarts ||
					pods[0].Status.Phase != corev1.PodFailed && pods[0].Status.Phase != corev1.PodSucceeded {
					return fmt.Errorf("no new pod has ended after %q restarts: %v", c.restarts, pods)
				}
				ended = pods[0]
				return nil
			}
			eventually(t, lastEnds)
			l.inState("job", c.phase, c.reason)

			l.remove(ended.Name) // which is replaced under every policy
			eventually(t, lastEnds)
		})
	}
}

func TestTheStockRolesCoverRollouts(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	l.deploy(l.newRollout("asr", 1, 0))
	key := client.ObjectKey{Namespace: l.name, Name: "asr"}
	for _, role := range []string{"view", "edit", "admin"} {
		user := l.userWith(role, rbacv1.RoleRef{Kind: "ClusterRole", Name: role})
		eventually(t, func() error { return user.Get(t.Context(), key, &v1alpha1.Rollout{}) })
		l.roll("asr", image(role), neverReady)
		l.inState("asr", v1alpha1.PhaseUpdating, v1alpha1.ReasonProgressing)
		// One writes the status, and the other the spec.
		for _, what := range []verb.Verb{verb.Cancel, verb.Scale(int32(len(role)))} {
			if _, err := verb.Apply(t.Context(), user, key, what); role == "view" && !apierrors.IsForbidden(err) || role != "view" && err != nil {
				t.Errorf("%s: %v", role, err)
			}
		}
	}
}
