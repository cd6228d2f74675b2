// Package extender is `stowage-control extender`, a stand-in for gpu-admission.
// It lets a stock kube-scheduler place vcuda pods on nodes that still run
// gpu-manager, within their namespace's GPUQuotas. The pods' annotations are
// its only record.
package extender

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

const (
	// byDialect indexes pods by whether they ask for vcuda.
	byDialect = "vcuda"
	// byGrantedNode indexes the pods that have cards from Stowage.
	byGrantedNode = "grantedNode"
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
	demand, err := demandOf(pod)
	if err != nil {
		// As an error, the scheduler would try it again and again.
		invalid := &verdict{refused: map[string]refusal{}}
		for _, node := range nodes {
			invalid.refused[node.Name] = refusal{err.Error(), true}
		}
		return invalid, nil
	}
	view, err := e.survey(ctx, pod, nodes, withoutNominees)
	if err != nil {
		return nil, err
	}
	demand.Allowance = view.allowance
	v := choose(demand, view.candidates)
	klog.V(2).InfoS("Answering", "pod", klog.KObj(pod), "node", v.node, "cards", v.grant, "refusedNodes", len(v.refused))

	before := pod.DeepCopy()
	if withdrawChoice(pod); v.node != "" {
		annotate(pod, v.node, v.grant, time.Now())
	}
	if !maps.Equal(before.Annotations, pod.Annotations) {
		if err := e.api.Patch(ctx, pod, kube.LockedPatch(before)); err != nil {
			return nil, err
		}
	}
	if before.Annotations[annotationNode] != "" {
		e.waiting.changes.Add(1) // the cards of its earlier choice may be free now
	}
	if e.waiting.remove(pod); v.node == "" {
		e.waiting.add(pod, view.changes, view.firstExpiry)
	}
	return &v, e.awaitCache(ctx, pod, true)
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
