package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
)

// reactionGroup has a model that the trace lacks, so that each pod of it needs a new node.
const reactionGroup = "nodeGroups: [{name: l40, count: 0, max: 100, bootTime: 1s, gpus: {count: 1, model: L40, memory: 48Gi}}]"

// reaction times from creating a pod that fits no node until Magnum has the resize.
func (b *bench) reaction(ctx context.Context) error {
	const rounds, background, target = 20, 5000, 2.0
	_, trace, err := b.readTrace("default")
	if err != nil {
		return err
	}
	fmt.Printf("Seconds from creating a pod until Magnum has the resize, in %d rounds\n%-24s %7s %7s\n", rounds, "cluster", "median", "most")
	for _, c := range []struct {
		name  string
		flags []string
		pods  int
	}{{"4 nodes", nil, 0}, {"1,213 nodes, 5,000 pods", []string{"--nodes", b.nodeFile()}, background}} {
		var seconds []float64
		if err := b.inSandbox(ctx, c.flags, func(dir sandbox.Dir, _ time.Duration) (err error) {
			seconds, err = b.timeReactions(ctx, dir, table{trace.header, trace.rows[:c.pods]}, rounds)
			return err
		}); err != nil {
			return err
		}
		fmt.Printf("%-24s %7.2f %7.2f\n", c.name, median(seconds), slices.Max(seconds))
		b.expect(slices.Max(seconds) < target, "a resize within %.0f s on %s", target, c.name)
	}
	return nil
}

func (b *bench) timeReactions(ctx context.Context, dir sandbox.Dir, background table, rounds int) (seconds []float64, _ error) {
	client, err := clientFor(dir)
	if err != nil {
		return nil, err
	}
	if len(background.rows) > 0 {
		pods, err := b.podsOf(background)
		if err == nil {
			_, err = submit(ctx, client, pods)
		}
		if err != nil {
			return nil, err
		}
	}
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(reactionGroup))
	if err != nil {
		return nil, err
	}
	if _, err := dir.Furnish(ctx, fleet); err != nil {
		return nil, err
	}
	// Round 0 is not timed: it also waits for the autoscaler to discover the group.
	for round := range rounds + 1 {
		took, err := b.timeReaction(ctx, dir, client, round)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, took.Seconds())
	}
	return seconds[1:], nil
}

func (b *bench) timeReaction(ctx context.Context, dir sandbox.Dir, client kubernetes.Interface, round int) (time.Duration, error) {
	cloud, err := dir.Cloud()
	if err != nil {
		return 0, err
	}
	pods, err := b.podsOf(table{
		[]string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec"},
		[][]string{{"waiting-" + strconv.Itoa(round), "1000", "1024", "1", "700", "L40"}},
	})
	if err != nil {
		return 0, err
	}
	api, began := client.CoreV1().Pods(metav1.NamespaceDefault), time.Now()
	if _, err := api.Create(ctx, pods[0], metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		pod, err := api.Get(ctx, pods[0].Name, metav1.GetOptions{})
		return err == nil && pod.Status.Phase == corev1.PodRunning, err
	}); err != nil {
		return 0, err
	}
	resizes, err := cloud.Resizes(ctx)
	if err != nil {
		return 0, err
	}
	if len(resizes) != round+1 || resizes[round].Count != round+1 {
		return 0, fmt.Errorf("%d pods have led to the resizes %+v", round+1, resizes)
	}
	return resizes[round].Time.Sub(began), nil
}
