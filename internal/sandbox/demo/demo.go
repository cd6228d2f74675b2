// Package demo tells Stowage's story in a sandbox. It reports what it has seen
// happen, so on other nodes than its own the story may go differently.
package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/why"
)

// patience is far above the usual seconds, for machines that are busy.
const patience = 2 * time.Minute

type story struct {
	client.Client
	w io.Writer
	// models are those of the cards that were there at the start.
	models []string
}

// Tell submits a workload chapter by chapter, and writes what becomes of it.
func Tell(ctx context.Context, c client.Client, w io.Writer) error {
	var earlier appsv1.DeploymentList
	if err := c.List(ctx, &earlier, client.HasLabels{label}); err != nil {
		return err
	} else if len(earlier.Items) > 0 {
		fmt.Fprintln(w, "\nThe demo has run in this sandbox before. To see it again, use a new --dir.")
		return nil
	}
	s := &story{Client: c, w: w}
	cluster, err := s.occupancy(ctx)
	if err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		for _, card := range node.Cards {
			s.models = append(s.models, card.Model)
		}
	}
	for n, chapter := range []struct {
		title string
		tell  func(context.Context) error
	}{
		{"Shares are packed onto cards", s.pack},
		{"A pod is pinned beside its card", s.pin},
		{"A waiting pod buys a node", s.buy},
		{"A rollout finishes on a full cluster", s.roll},
	} {
		fmt.Fprintf(w, "\n%d. %s\n", n+1, chapter.title)
		if err := chapter.tell(ctx); err != nil {
			return fmt.Errorf("the demo's chapter %d: %w", n+1, err)
		}
	}
	_, err = s.deploy(ctx, finetune)
	return err
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(s.w, "   "+format+"\n", args...) }

// explain says what `stowage why` would.
func (s *story) explain(ctx context.Context, pod *corev1.Pod) error {
	explained, err := why.Explain(ctx, s, pod)
	if err == nil {
		s.say("%s %s.", pod.Name, explained.Message)
	}
	return err
}

func await(ctx context.Context, what string, holds wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, holds); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// deploy returns the pods once each runs or has been refused.
func (s *story) deploy(ctx context.Context, a app) ([]corev1.Pod, error) {
	if err := s.Create(ctx, a.among(s.models).deployment()); err != nil {
		return nil, err
	}
	return s.awaitPods(ctx, a, func(pod corev1.Pod) bool {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		return runs(pod) || scheduled != nil && scheduled.Reason == corev1.PodReasonUnschedulable
	})
}

func (s *story) awaitPods(ctx context.Context, a app, each func(corev1.Pod) bool) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := await(ctx, "the pods of "+a.name, func(ctx context.Context) (bool, error) {
		pods = corev1.PodList{}
		err := s.List(ctx, &pods, client.InNamespace(metav1.NamespaceDefault), client.MatchingLabels{label: a.name})
		return len(pods.Items) == int(a.replicas) && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !each(pod) }), err
	})
	return pods.Items, err
}

func runs(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

// edit patches an object with what change does to it.
func (s *story) edit(ctx context.Context, obj client.Object, change func()) error {
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	change()
	return s.Patch(ctx, obj, before)
}
