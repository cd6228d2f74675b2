package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/test/audit"
)

const (
	pendingPods = 5000
	// clients is how many requests the benchmark itself has in flight.
	clients = 64
	stalled = 30 * time.Second
)

// contender binds the backlog until ctx ends.
type contender struct {
	name string
	// shares says whether the pods ask for Stowage's resources, or for a node-level one.
	shares bool
	bind   func(ctx context.Context, dir sandbox.Dir, client kubernetes.Interface, load *backlog) error
}

func (b *bench) throughput(ctx context.Context) error {
	const rounds = 3
	stock, stockErr := b.build(ctx, "k8s.io/kubernetes/cmd/kube-scheduler")
	ours, oursErr := b.build(ctx, "stowage.dev/stowage/cmd/stowage-control")
	_, trace, traceErr := b.readTrace("default")
	if err := errors.Join(stockErr, oursErr, traceErr); err != nil {
		return err
	}
	rows := trace.shuffled(seeded(1))[:pendingPods]

	contenders := []contender{
		{"kube-scheduler", false, runScheduler(stock)},
		{"stowage", true, runScheduler(ours, "scheduler")},
		{"bare Bindings", false, postBindings},
	}
	seconds, events := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			took, recorded, err := b.race(ctx, c, trace.renamed("pod", rows))
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "Round %d, %s: %.1f s\n", round+1, c.name, took.Seconds())
			seconds[i], events[i] = append(seconds[i], took.Seconds()), append(events[i], float64(recorded))
		}
	}
	fmt.Printf("From starting the scheduler until %d pods are bound, median of %d runs\n%-15s %8s %7s %15s\n",
		pendingPods, rounds, "", "seconds", "pods/s", "events by then")
	for i, c := range contenders {
		fmt.Printf("%-15s %8.1f %7.0f %15.0f\n", c.name, median(seconds[i]), pendingPods/median(seconds[i]), median(events[i]))
	}
	speedup := median(seconds[0]) / median(seconds[1])
	fmt.Printf("Stowage is %.2f times as fast as kube-scheduler.\n", speedup)
	b.expect(median(events[1]) > pendingPods/2, "events recorded as pods are bound")
	b.expect(speedup >= 2, "twice kube-scheduler's rate")
	return nil
}

// race times one contender on a new API server.
func (b *bench) race(ctx context.Context, c contender, pods table) (took time.Duration, events int, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server, err := b.serverFor(ctx, sandbox.StartAPIServer)
	if err != nil {
		return 0, 0, err
	}
	defer server.Stop()
	client, err := clientFor(server.Dir)
	if err != nil {
		return 0, 0, err
	}
	load, err := b.newBacklog(pods, c.shares)
	if err != nil {
		return 0, 0, err
	}
	if err := load.create(ctx, server.Dir); err != nil {
		return 0, 0, err
	}
	// The server drops a watch that falls behind, so this one resumes.
	bound, err := watchtools.NewRetryWatcherWithContext(ctx, load.pods[len(load.pods)-1].ResourceVersion, cache.NewListWatchFromClient(
		client.CoreV1().RESTClient(), "pods", metav1.NamespaceDefault, fields.OneTermNotEqualSelector("spec.nodeName", "")))
	if err != nil {
		return 0, 0, err
	}
	defer bound.Stop()

	racing, finish := context.WithCancel(ctx)
	defer finish()
	group, racing := errgroup.WithContext(racing)
	began := time.Now()
	group.Go(func() error { return c.bind(racing, server.Dir, client, load) })
	group.Go(func() error {
		defer finish()
		if err := awaitBound(racing, bound); err != nil {
			return err
		}
		took = time.Since(began)
		recorded, err := client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "reason=Scheduled"})
		events = len(recorded.Items)
		return err
	})
	if err = group.Wait(); err == nil {
		_, err = audit.Cluster(ctx, client)
	}
	return took, events, err
}

func awaitBound(ctx context.Context, bound watch.Interface) error {
	for count := 0; count < pendingPods; {
		select {
		case <-ctx.Done():
			return fmt.Errorf("only %d pods were bound: %w", count, context.Cause(ctx))
		case <-time.After(stalled):
			return fmt.Errorf("only %d pods were bound, and none for %s", count, stalled)
		case event, open := <-bound.ResultChan():
			if !open || event.Type == watch.Error {
				return fmt.Errorf("the watch ended after %d pods: %v", count, event.Object)
			}
			if event.Type == watch.Added {
				count++
			}
		}
	}
	return nil
}

// runScheduler gives both schedulers the same identity and flags.
func runScheduler(binary string, args ...string) func(context.Context, sandbox.Dir, kubernetes.Interface, *backlog) error {
	return func(ctx context.Context, dir sandbox.Dir, _ kubernetes.Interface, _ *backlog) error {
		err := execute(exec.CommandContext(ctx, binary, append(slices.Clip(args),
			"--kubeconfig="+dir.KubeconfigOf(sandbox.Scheduler), "--kube-api-qps=5000", "--kube-api-burst=5000",
			"--leader-elect=false", "--secure-port=0")...))
		if ctx.Err() != nil {
			return nil //nolint:nilerr // It was stopped, as it always is.
		}
		return err
	}
}

// postBindings decides nothing and records no events: it is the API server's ceiling.
func postBindings(ctx context.Context, _ sandbox.Dir, client kubernetes.Interface, load *backlog) error {
	// The last answers may come after the watch has seen their pods.
	return inParallel(context.WithoutCancel(ctx), len(load.pods), func(ctx context.Context, i int) error {
		return client.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: load.pods[i].Name},
			Target:     corev1.ObjectReference{Kind: "Node", Name: load.machines[i%len(load.machines)].Node.Name},
		}, metav1.CreateOptions{})
	})
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
