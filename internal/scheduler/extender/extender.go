// Package extender is `stowage-control extender`, a stand-in for gpu-admission.
// It lets a stock kube-scheduler place vcuda pods on nodes that still run
// gpu-manager, within their namespace's GPUQuotas. The pods' annotations are
// its only record.
package extender

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/quota"
	"stowage.dev/stowage/internal/request"
)

const (
	// byDialect indexes pods by whether they ask for vcuda.
	byDialect = "vcuda"
	// cachePatience is under the five seconds that a scheduler waits for an extender.
	cachePatience = 2 * time.Second
)

type extender struct {
	cache          client.Reader
	api            client.Client
	choiceLifetime time.Duration
	waiting        *waitingPods

	// mu makes each choice see the one before it.
	mu sync.Mutex
}

// filter chooses among the nodes for a pod, and records the choice on it. The
// verdict is nil for a pod that is none of gpu-manager's business.
func (e *extender) filter(ctx context.Context, offered *corev1.Pod, nodes []*corev1.Node) (v *verdict, err error) {
	if !asksForVCuda(offered) {
		return nil, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// The scheduler may still be writing why its last attempt failed.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := e.pendingPod(ctx, offered)
		if err == nil {
			v, err = e.place(ctx, pod, nodes)
		}
		return err
	})
	return v, err
}

func asksForVCuda(pod *corev1.Pod) bool {
	return request.Asks(pod, request.VCudaCore, request.VCudaMemory)
}

// pendingPod returns the pod as the API server has it. What a caller says of it counts for nothing.
func (e *extender) pendingPod(ctx context.Context, offered *corev1.Pod) (*corev1.Pod, error) {
	pod, key := &corev1.Pod{}, client.ObjectKeyFromObject(offered)
	switch err := e.api.Get(ctx, key, pod); {
	case err != nil:
		return nil, err
	case offered.UID != "" && offered.UID != pod.UID:
		return nil, fmt.Errorf("pod %s has been replaced by another of that name", key)
	case pod.Spec.NodeName != "":
		return nil, fmt.Errorf("pod %s is already bound to %s", key, pod.Spec.NodeName)
	case pod.DeletionTimestamp != nil || request.Finished(pod):
		return nil, fmt.Errorf("pod %s has ended", key)
	case !asksForVCuda(pod):
		return nil, fmt.Errorf("pod %s does not ask for %s, unlike the copy that was sent", key, request.VCudaCore)
	}
	return pod, e.awaitCache(ctx, pod, false)
}

func (e *extender) place(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node) (*verdict, error) {
	demand, err := request.Demand(pod)
	if err != nil {
		// As an error, the scheduler would try it again and again.
		invalid := &verdict{refused: map[string]refusal{}}
		for _, node := range nodes {
			invalid.refused[node.Name] = refusal{err.Error(), true}
		}
		return invalid, nil
	}
	demand.Containers = vcudaContainers(pod, demand.Containers)

	seen, now := e.waiting.changes.Load(), time.Now()
	others, firstExpiry, err := e.placedBeside(ctx, pod, now)
	if err != nil {
		return nil, err
	}
	if demand.Allowance, err = e.allowance(ctx, pod.Namespace, others); err != nil {
		return nil, err
	}
	candidates, err := e.candidates(ctx, nodes, others)
	if err != nil {
		return nil, err
	}
	v := choose(demand, candidates)
	if v.node == "" {
		e.waiting.add(pod, seen, firstExpiry)
		return &v, nil
	}
	e.waiting.remove(pod)
	unchanged := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
	annotate(pod, v.node, v.grant, now)
	if err := e.api.Patch(ctx, pod, unchanged); err != nil {
		return nil, err
	}
	return &v, e.awaitCache(ctx, pod, true)
}

// placedBeside returns the other vcuda pods that hold cards, those that are
// only chosen for a node as if they were bound to it, and when the first such
// choice runs out.
func (e *extender) placedBeside(ctx context.Context, pod *corev1.Pod, now time.Time) (placed []corev1.Pod, firstExpiry time.Time, _ error) {
	var pods corev1.PodList
	if err := e.cache.List(ctx, &pods, client.MatchingFields{byDialect: "true"}); err != nil {
		return nil, firstExpiry, err
	}
	for _, other := range pods.Items {
		if other.UID == pod.UID || request.Finished(&other) {
			continue
		}
		if other.Spec.NodeName == "" {
			var expires time.Time
			if other.Spec.NodeName, expires = choiceOf(&other, now, e.choiceLifetime); other.Spec.NodeName == "" {
				continue
			}
			if firstExpiry.IsZero() || expires.Before(firstExpiry) {
				firstExpiry = expires
			}
		}
		placed = append(placed, other)
	}
	return placed, firstExpiry, nil
}

// allowance counts the placed vcuda pods of the namespace, and its bound ones in every other dialect.
func (e *extender) allowance(ctx context.Context, namespace string, placed []corev1.Pod) (*placement.Allowance, error) {
	var quotas v1alpha1.GPUQuotaList
	if err := e.cache.List(ctx, &quotas, client.InNamespace(namespace)); err != nil || len(quotas.Items) == 0 {
		return nil, err
	}
	allowance := &placement.Allowance{}
	for i := range quotas.Items {
		allowance.Quotas = append(allowance.Quotas, request.Quota(&quotas.Items[i]))
	}
	slices.SortFunc(allowance.Quotas, func(a, b placement.Quota) int { return strings.Compare(a.Name, b.Name) })

	var pods corev1.PodList
	err := e.cache.List(ctx, &pods, client.InNamespace(namespace), client.MatchingFields{byDialect: "false"})
	if err != nil {
		return nil, err
	}
	for _, pod := range placed {
		if pod.Namespace == namespace {
			pods.Items = append(pods.Items, pod)
		}
	}
	allowance.Used, err = quota.Used(ctx, e.cache, pods.Items)
	return allowance, err
}

func (e *extender) candidates(ctx context.Context, nodes []*corev1.Node, placed []corev1.Pod) ([]candidate, error) {
	podsOn := map[string][]*corev1.Pod{}
	for i := range placed {
		podsOn[placed[i].Spec.NodeName] = append(podsOn[placed[i].Spec.NodeName], &placed[i])
	}
	candidates := make([]candidate, len(nodes))
	for i, node := range nodes {
		candidates[i] = candidate{node, &v1alpha1.NodeInventory{}, podsOn[node.Name]}
		if err := client.IgnoreNotFound(e.cache.Get(ctx, client.ObjectKey{Name: node.Name}, candidates[i].inventory)); err != nil {
			return nil, err
		}
	}
	return candidates, nil
}

// nodesNamed returns the cached nodes. One that is not there has no cards.
func (e *extender) nodesNamed(ctx context.Context, names []string) ([]*corev1.Node, error) {
	nodes := make([]*corev1.Node, len(names))
	for i, name := range names {
		nodes[i] = &corev1.Node{}
		if err := client.IgnoreNotFound(e.cache.Get(ctx, client.ObjectKey{Name: name}, nodes[i])); err != nil {
			return nil, err
		}
		nodes[i].Name = name
	}
	return nodes, nil
}

// awaitCache returns once the cache has this version of the pod, and so all
// that happened to other pods before it. wasCached lets the pod have been deleted since.
func (e *extender) awaitCache(ctx context.Context, pod *corev1.Pod, wasCached bool) error {
	err := wait.PollUntilContextTimeout(ctx, time.Millisecond, cachePatience, true, func(ctx context.Context) (bool, error) {
		cached := &corev1.Pod{}
		if err := e.cache.Get(ctx, client.ObjectKeyFromObject(pod), cached); err != nil {
			return wasCached && apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		}
		order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, pod.ResourceVersion)
		return order >= 0, err
	})
	if wait.Interrupted(err) {
		return errors.New("the extender's view of the pods is behind the API server's; try again")
	}
	return err
}
