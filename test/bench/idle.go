package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
)

var (
	//go:embed testdata/idle-nodes.yaml
	idleNodes string
	//go:embed testdata/idle-running.yaml
	idleRunning []byte
	//go:embed testdata/idle-waiting.yaml
	idleWaiting []byte
)

const (
	// idleWindow outlasts the five minutes after which kube-scheduler tries a waiting pod again.
	idleWindow = 6 * time.Minute
	// settled is how long a cluster must have been quiet before a window begins.
	settled = 20 * time.Second
)

// idle counts every write to an installed cluster that nobody uses, first with all its pods running, and then with some stuck.
func (b *bench) idle(ctx context.Context) error {
	return b.inSandbox(ctx, []string{"--nodes", b.nodeFile()}, func(dir sandbox.Dir, _ time.Duration) error {
		c, clientErr := dir.Client()
		clientset, clientsetErr := clientFor(dir)
		if err := errors.Join(clientErr, clientsetErr); err != nil {
			return err
		}
		if err := b.furnishIdle(ctx, dir, c); err != nil {
			return err
		}
		for _, state := range []struct {
			name      string
			manifests []byte
			rollout   string
			phase     v1alpha1.RolloutPhase
			allowed   []string
		}{
			{"Everything runs", idleRunning, "running", v1alpha1.PhaseRunning, []string{"leases"}},
			{"Pods and a Rollout wait", idleWaiting, "blocked", v1alpha1.PhaseBlocked, []string{"leases", "events"}},
		} {
			if err := createAll(ctx, c, state.manifests); err != nil {
				return err
			}
			if err := awaitPhase(ctx, c, state.rollout, state.phase); err != nil {
				return err
			}
			seen, err := writesAtRest(ctx, clientset, state.allowed)
			if err != nil {
				return err
			}
			fmt.Printf("%s. Writes in %.0f minutes: %s\n", state.name, idleWindow.Minutes(), seen)
			b.expect(seen["leases"] > 0, "leases counted as writes")
			b.expect(len(seen.without(state.allowed)) == 0, "nothing written but %s", strings.Join(state.allowed, " and "))
		}
		return nil
	})
}

// furnishIdle gives the autoscaler groups, the operator an Installation, and a hosted scheduler its Secret.
func (b *bench) furnishIdle(ctx context.Context, dir sandbox.Dir, c client.Client) error {
	fleet, _, fleetErr := input.ReadFleet(input.Stdin, strings.NewReader(idleNodes))
	kubeconfig, readErr := os.ReadFile(dir.Kubeconfig())
	if err := errors.Join(fleetErr, readErr); err != nil {
		return err
	}
	if _, err := dir.Furnish(ctx, fleet); err != nil {
		return err
	}
	if err := execute(exec.CommandContext(ctx, b.stowage, "install", "--kubeconfig", dir.Kubeconfig(), "--registry=registry.example/stowage", "--version=v0.1.0")); err != nil {
		return err
	}
	return c.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "tenant"}, Data: map[string][]byte{"kubeconfig": kubeconfig},
	})
}

func createAll(ctx context.Context, c client.Client, manifests []byte) error {
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		obj := &unstructured.Unstructured{}
		if err := decoder.Decode(obj); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.Create(ctx, obj); err != nil {
			return err
		}
	}
}

func awaitPhase(ctx context.Context, c client.Client, name string, phase v1alpha1.RolloutPhase) error {
	rollout := &v1alpha1.Rollout{}
	if err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, rollout)
		return rollout.Status.Phase == phase, err
	}); err != nil {
		return fmt.Errorf("the Rollout %s is %s, not %s: %w", name, rollout.Status.Phase, phase, err)
	}
	return nil
}

// writesAtRest waits until only what is allowed is being written, and then counts for one window.
func writesAtRest(ctx context.Context, clientset kubernetes.Interface, allowed []string) (writes, error) {
	for deadline := time.Now().Add(patience); ; {
		seen, err := writesDuring(ctx, clientset, settled)
		switch {
		case err != nil:
			return nil, err
		case len(seen.without(allowed)) == 0:
			return writesDuring(ctx, clientset, idleWindow)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the cluster never came to rest; in the last %s it wrote %s", settled, seen)
		}
	}
}
