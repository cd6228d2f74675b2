package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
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
	// clients is how many requests the benchmark itself has in flight.
	clients = 64
	stalled = 30 * time.Second
)

// binder binds a backlog until ctx ends.
type binder func(ctx context.Context, dir sandbox.Dir, client kubernetes.Interface, load *backlog) (usage, error)

// usage is what a scheduler's process has taken.
type usage struct {
	cpu       time.Duration
	megabytes float64
}

// lap is one binder's run through a backlog.
type lap struct {
	usage
	// first and last are the times from the binder's start until those pods were bound.
	first, last time.Duration
	events      int
}

// race times a binder on a new API server, and audits what it has stored.
func (b *bench) race(ctx context.Context, bind binder, load *backlog) (result lap, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server, err := b.serverFor(ctx, sandbox.StartAPIServer)
	if err != nil {
		return result, err
	}
	defer server.Stop()
	client, err := clientFor(server.Dir)
	if err != nil {
		return result, err
	}
	if err := load.create(ctx, server.Dir); err != nil {
		return result, err
	}
	// The server drops a watch that falls behind, so this one resumes.
	bound, err := watchtools.NewRetryWatcherWithContext(ctx, load.pods[len(load.pods)-1].ResourceVersion, cache.NewListWatchFromClient(
		client.CoreV1().RESTClient(), "pods", metav1.NamespaceDefault, fields.OneTermNotEqualSelector("spec.nodeName", "")))
	if err != nil {
		return result, err
	}
	defer bound.Stop()

	racing, finish := context.WithCancel(ctx)
	defer finish()
	group, racing := errgroup.WithContext(racing)
	began := time.Now()
	group.Go(func() (err error) {
		result.usage, err = bind(racing, server.Dir, client, load)
		return err
	})
	group.Go(func() error {
		defer finish()
		first, err := awaitBound(racing, bound, len(load.pods))
		if err != nil {
			return err
		}
		result.first, result.last = first.Sub(began), time.Since(began)
		recorded, err := client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "reason=Scheduled"})
		result.events = len(recorded.Items)
		return err
	})
	if err = group.Wait(); err == nil {
		_, err = audit.Cluster(ctx, client)
	}
	return result, err
}

// awaitBound returns once that many pods are bound, with the time of the first.
func awaitBound(ctx context.Context, bound watch.Interface, pods int) (first time.Time, _ error) {
	for count := 0; count < pods; {
		select {
		case <-ctx.Done():
			return first, fmt.Errorf("only %d pods were bound: %w", count, context.Cause(ctx))
		case <-time.After(stalled):
			return first, fmt.Errorf("only %d pods were bound, and none for %s", count, stalled)
		case event, open := <-bound.ResultChan():
			if !open || event.Type == watch.Error {
				return first, fmt.Errorf("the watch ended after %d pods: %v", count, event.Object)
			}
			if event.Type == watch.Added {
				if count++; count == 1 {
					first = time.Now()
				}
			}
		}
	}
	return first, nil
}

// runScheduler gives every scheduler the same identity and flags.
func runScheduler(binary string, args ...string) binder {
	return func(ctx context.Context, dir sandbox.Dir, _ kubernetes.Interface, _ *backlog) (usage, error) {
		var used usage
		cmd := exec.CommandContext(ctx, binary, append(slices.Clip(args),
			"--kubeconfig="+dir.KubeconfigOf(sandbox.Scheduler), "--kube-api-qps=5000", "--kube-api-burst=5000",
			"--leader-elect=false", "--secure-port=0")...)
		cmd.Cancel = func() error {
			used.megabytes = peakMegabytes(cmd.Process.Pid)
			return cmd.Process.Kill()
		}
		if err := execute(cmd); ctx.Err() == nil || cmd.ProcessState == nil {
			return used, err
		}
		used.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return used, nil
	}
}

// peakMegabytes is a running process's, or 0 outside Linux. Its rusage would not do: that
// starts from the peak of its parent, which here holds every pod.
func peakMegabytes(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// postBindings decides nothing and records no events: it is the API server's ceiling.
func postBindings(ctx context.Context, _ sandbox.Dir, client kubernetes.Interface, load *backlog) (usage, error) {
	// The last answers may come after the watch has seen their pods.
	return usage{}, inParallel(context.WithoutCancel(ctx), len(load.pods), func(ctx context.Context, i int) error {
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
