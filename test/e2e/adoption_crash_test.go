package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/adoption"
	"stowage.dev/stowage/internal/sandbox"
)

// withoutStowage starts a cluster that runs Deployments, and has no controller of ours. Its pods stay pending.
func withoutStowage(t *testing.T) sandbox.Dir {
	t.Helper()
	dir := apiServer(t, "")
	start(t, sandbox.ControllerManager, "--kubeconfig="+dir.Kubeconfig(), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000",
		"--controllers=deployment-controller,replicaset-controller,garbage-collector-controller")
	return dir
}

var errCrashed = errors.New("the controller has crashed")

// crashUntil runs one new Broker after another on the Rollout, with the
// controller's rights. Each dies as soon as it has made one write.
func (l adoptionLab) crashUntil(name string, done func(*v1alpha1.Rollout) bool) *v1alpha1.Rollout {
	l.Helper()
	dead := false
	write := func(dryRun []string, do func() error) error {
		if dead {
			return errCrashed
		}
		dead = len(dryRun) == 0
		return do()
	}
	mortal := interceptor.NewClient(l.as(sandbox.Controller).(client.WithWatch), interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.CreateOption) error {
			return write(new(client.CreateOptions).ApplyOptions(options).DryRun, func() error { return c.Create(ctx, obj, options...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.DeleteOption) error {
			return write(new(client.DeleteOptions).ApplyOptions(options).DryRun, func() error { return c.Delete(ctx, obj, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
			return write(nil, func() error { return c.Patch(ctx, obj, patch, options...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, sub string, obj client.Object, options ...client.SubResourceUpdateOption) error {
			return write(nil, func() error { return c.SubResource(sub).Update(ctx, obj, options...) })
		},
	})
	var rollout *v1alpha1.Rollout
	repeat(l.T, func() error {
		if rollout = (&v1alpha1.Rollout{}); !l.load(name, rollout) {
			rollout = nil
		}
		if done(rollout) {
			return nil
		} else if rollout == nil {
			l.Fatalf("Rollout %s has gone", name)
		}
		dead = false
		if _, _, err := adoption.New(mortal, mortal, &events.FakeRecorder{}).Reconcile(l.Context(), rollout); !errors.Is(err, errCrashed) {
			must(l.T, err)
		}
		return fmt.Errorf("the handover has not got there: %+v", rollout.Status)
	})
	return rollout
}

func hasAdopted(r *v1alpha1.Rollout) bool {
	return r.Status.Adoption != nil && r.Status.Adoption.Complete
}

func hasReleased(r *v1alpha1.Rollout) bool { return r == nil }

func refusedAs(reason string) func(*v1alpha1.Rollout) bool {
	return func(r *v1alpha1.Rollout) bool {
		ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == reason
	}
}

func TestPodsChangeHandsThroughCrashes(t *testing.T) {
	t.Parallel()
	dir := withoutStowage(t)
	cases := map[string]func(l adoptionLab){
		"there and back and there again": func(l adoptionLab) {
			l.create(l.manifest("asr", 3))
			untouched := l.freeze(3)
			for range 2 {
				l.create(l.adopter("speech", v1alpha1.KindDeployment, "asr"))
				untouched(l.crashUntil("speech", hasAdopted))
				if got, want := l.instances(), "app/0 app/1 app/2"; got != want || len(l.replicaSets()) > 0 || l.load("asr", &appsv1.Deployment{}) {
					l.Fatalf("the instances are %s, want %s; the ReplicaSets are %v", got, want, l.replicaSets())
				}
				l.askRelease("speech", `"asr"`)
				l.crashUntil("speech", hasReleased)
				untouched(l.wantReleased("asr"))
			}
		},
		"a Deployment in mid-update": func(l adoptionLab) {
			deployment := l.manifest("asr", 3)
			deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2)), MaxUnavailable: new(intstr.FromInt32(0))}
			l.create(deployment)
			l.freeze(3)
			l.edit(deployment, func() { deployment.Spec.Template.Spec.Containers[0].Image = "next" })
			untouched := l.freeze(5)

			l.create(l.adopter("asr", v1alpha1.KindDeployment, "asr"))
			rollout := l.crashUntil("asr", hasAdopted)
			untouched(rollout)
			if got, want := l.instances(), "app/0 app/1 app/2 next/0 next/1"; got != want {
				l.Errorf("the instances are %s, want %s", got, want)
			}
			for _, pod := range l.pods() {
				want := map[string]string{"app": rollout.Status.CurrentRevision, "next": rollout.Status.UpdateRevision}[pod.Spec.Containers[0].Image]
				if got := pod.Labels[v1alpha1.LabelRevision]; got != want {
					l.Errorf("pod %s is of revision %s, want %s", pod.Name, got, want)
				}
			}
			l.askRelease("asr", `"asr"`)
			wantText(l.T, l.crashUntil("asr", refusedAs(v1alpha1.ReasonCannotRelease)).Status.Message, "an update is pending or under way")
			untouched(rollout)
		},
		"a bare ReplicaSet": func(l adoptionLab) {
			l.create(l.bareReplicaSet(l.manifest("asr", 2)))
			untouched := l.freeze(2)
			l.create(l.adopter("asr", v1alpha1.KindReplicaSet, "asr"))
			rollout := l.crashUntil("asr", hasAdopted)
			untouched(rollout)
			if spec := rollout.Spec; *spec.Replicas != 2 || spec.Selector.MatchLabels["app"] != "asr" || spec.Template != nil || len(l.replicaSets()) > 0 {
				l.Errorf("the spec is %+v, and the ReplicaSets are %v", spec, l.replicaSets())
			}
		},
		"a Deployment that comes back halfway": func(l adoptionLab) {
			l.create(l.manifest("asr", 3))
			untouched := l.freeze(3)
			l.create(l.adopter("asr", v1alpha1.KindDeployment, "asr"))
			l.crashUntil("asr", func(*v1alpha1.Rollout) bool {
				deployment := &appsv1.Deployment{}
				return !l.load("asr", deployment) || deployment.DeletionTimestamp != nil
			})
			eventually(l.T, func() error { return l.Create(l.Context(), l.manifest("asr", 3)) })
			set := l.wantReleased("asr")
			wantText(l.T, l.crashUntil("asr", refusedAs(v1alpha1.ReasonCannotAdopt)).Status.Message, "Deployment asr was created again", "--cascade=orphan")
			untouched(set)

			must(l.T, l.Delete(l.Context(), l.manifest("asr", 3), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			untouched(l.crashUntil("asr", hasAdopted))
		},
		"a second Rollout": func(l adoptionLab) {
			l.create(l.manifest("asr", 1))
			untouched := l.freeze(1)
			l.create(l.adopter("first", v1alpha1.KindDeployment, "asr"))
			l.create(l.adopter("second", v1alpha1.KindDeployment, "asr"))
			l.crashUntil("first", func(r *v1alpha1.Rollout) bool { return r.Status.Adoption != nil })
			wantText(l.T, l.crashUntil("second", refusedAs(v1alpha1.ReasonCannotAdopt)).Status.Message, "Rollout first is adopting Deployment asr")
			untouched(l.crashUntil("first", hasAdopted))
		},
		"a release that is withdrawn halfway": func(l adoptionLab) {
			l.create(l.manifest("asr", 3))
			untouched := l.freeze(3)
			l.create(l.adopter("asr", v1alpha1.KindDeployment, "asr"))
			rollout := l.crashUntil("asr", hasAdopted)
			for _, halfway := range []func(*v1alpha1.Rollout) bool{
				func(r *v1alpha1.Rollout) bool { return l.controlledBy(r) == 1 },
				func(*v1alpha1.Rollout) bool { return len(l.replicaSets()) > 0 },
			} {
				l.askRelease("asr", `"asr"`)
				l.crashUntil("asr", halfway)
				l.askRelease("asr", "null")
				l.crashUntil("asr", func(r *v1alpha1.Rollout) bool { return !adoption.Releasing(r) })
				untouched(rollout)
				if got, want := l.instances(), "app/0 app/1 app/2"; got != want || len(l.replicaSets()) > 0 {
					l.Fatalf("the instances are %s, want %s; the ReplicaSets are %v", got, want, l.replicaSets())
				}
			}
		},
		"a name that is taken halfway": func(l adoptionLab) {
			l.create(l.manifest("asr", 3))
			untouched := l.freeze(3)
			l.create(l.adopter("asr", v1alpha1.KindDeployment, "asr"))
			rollout := l.crashUntil("asr", hasAdopted)
			l.askRelease("asr", `"other"`)
			l.crashUntil("asr", func(r *v1alpha1.Rollout) bool { return l.controlledBy(r) == 0 })
			l.create(l.manifest("other", 0))
			wantText(l.T, l.crashUntil("asr", refusedAs(v1alpha1.ReasonCannotRelease)).Status.Message, "Deployment other exists already")
			untouched(rollout)
		},
		"a status that names another workload": func(l adoptionLab) {
			other := l.bareReplicaSet(l.manifest("other", 2))
			l.create(other)
			untouched := l.freeze(2)
			for name, recorded := range map[string]string{"by-name": "other", "by-uid": "gone"} {
				rollout := l.adopter(name, v1alpha1.KindReplicaSet, "gone")
				rollout.Spec.Selector = other.Spec.Selector
				l.create(rollout)
				rollout.Status.Adoption = &v1alpha1.AdoptionStatus{Workload: v1alpha1.Workload{Kind: v1alpha1.KindReplicaSet, Name: recorded}, UID: other.UID}
				must(l.T, l.Status().Update(l.Context(), rollout))
				l.crashUntil(name, refusedAs(v1alpha1.ReasonCannotAdopt))
			}
			untouched(other)
		},
	}
	t.Run("after every write", func(t *testing.T) {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(newAdoptionLab(t, dir))
			})
		}
	})

	// The real controller would act on every lab of the cluster, so it comes last.
	t.Run("of the real controller", func(t *testing.T) {
		const replicas = 40
		l := newAdoptionLab(t, dir)
		l.create(l.manifest("asr", replicas))
		untouched := l.freeze(replicas)
		address := freeAddress(t)
		killAt := func(moment func(*corev1.Pod) bool) {
			changes, stop := l.watchPods(), startController(t, dir, address, "--leader-elect=false")
			repeat(t, func() error {
				for {
					select {
					case change := <-changes:
						if moment(change.Object.(*corev1.Pod)) {
							return nil
						}
					default:
						return errors.New("no pod has come to that")
					}
				}
			})
			stop(syscall.SIGKILL)
		}
		l.create(l.adopter("asr", v1alpha1.KindDeployment, "asr"))
		killAt(func(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelRevision] != "" })
		l.askRelease("asr", `"asr"`)
		killAt(func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Controller == nil })
		})
		startController(t, dir, address, "--leader-elect=false")
		untouched(l.wantReleased("asr"))
	})
}
