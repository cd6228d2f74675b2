package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/kube"
)

const (
	churnInterval = 150 * time.Millisecond
	// requestsAtOnce slows the churn on a slow machine, where retries would keep the API server from ever recovering.
	requestsAtOnce = 12
	// The bare pods swell from the fewest to the most and back in a tide of steps, so that groups grow and shrink.
	fewestPods, mostPods, tide = 10, 80, 500
	rollouts                   = 4
)

// churn is the users of the cluster. Many of its requests meet a fault.
type churn struct {
	*cluster
	dice *rand.Rand

	steps int
	users sync.WaitGroup
	slots *semaphore.Weighted
	// retirements each end the life of a bare pod.
	retirements []context.CancelFunc
	releases    [rollouts]release
}

func newChurn(c *cluster, seed uint64) *churn {
	return &churn{cluster: c, dice: rand.New(rand.NewPCG(seed, churnStream)), slots: semaphore.NewWeighted(requestsAtOnce)}
}

func (c *churn) apply(ctx context.Context, obj client.Object) error {
	return kube.Apply(ctx, c, obj, "soak")
}

// prepare returns once the Rollouts run.
func (c *churn) prepare(ctx context.Context) error {
	objects := []client.Object{&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 1000}, c.newProfile()}
	for _, name := range namespaces {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	objects = append(objects, c.newQuota(steadyTenant), c.newQuota(fickleTenant))
	for _, obj := range objects {
		if err := c.apply(ctx, obj); err != nil {
			return err
		}
	}
	if err := c.addNodes(ctx); err != nil {
		return err
	}
	err := c.patch(ctx, &corev1.Node{}, protectedNode, `{"metadata": {"annotations": {%q: "true"}}}`, decide.AnnotationScaleDownDisabled)
	for i := range c.releases {
		c.releases[i] = release{replicas: 3, limits: c.newLimits(), strategy: strategies[i]}
		err = errors.Join(err, c.apply(ctx, c.releases[i].rollout(i)))
	}
	if err != nil {
		return err
	}
	if err := c.awaitAudit(ctx, c.history.Converged); err != nil {
		return err
	}
	for _, group := range c.fleet.Groups {
		err = errors.Join(err, c.limitGroup(ctx, group, group.Min, group.Count+1))
	}
	return err
}

func (c *churn) patch(ctx context.Context, obj client.Object, name, format string, args ...any) error {
	obj.SetName(name)
	return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

func (c *churn) run(ctx context.Context) {
	defer c.users.Wait()
	for pause(ctx, churnInterval) && c.slots.Acquire(ctx, 1) == nil {
		c.slots.Release(1) // it has only waited its turn
		c.steps++
		switch roll := c.dice.IntN(100); {
		case roll < 4:
			c.changeRollout(ctx)
		case roll < 6:
			c.submit(ctx, c.newQuota(fickleTenant))
		case roll < 7:
			c.submit(ctx, c.newProfile())
		case roll < 10:
			group := pick(c.dice, c.fleet.Groups...)
			least, most := group.Min+c.dice.IntN(2), group.Count+c.dice.IntN(4)
			c.send(ctx, func(ctx context.Context) error { return c.limitGroup(ctx, group, least, most) })
		default:
			c.replacePods(ctx)
		}
	}
}

// inTurn makes a request once there is a slot. If ctx ends after that, it is left to finish, or it could land later.
func (c *churn) inTurn(ctx context.Context, request func(context.Context) error) error {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.slots.Release(1)
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return request(brief)
}

// send makes a request once, and does not wait. The audit goes by what was stored.
func (c *churn) send(ctx context.Context, request func(context.Context) error) {
	c.users.Go(func() { _ = c.inTurn(ctx, request) })
}

// insist repeats a request until it succeeds, or ctx ends.
func (c *churn) insist(ctx context.Context, request func(context.Context) error) {
	for ctx.Err() == nil && c.inTurn(ctx, request) != nil {
		pause(ctx, retryInterval)
	}
}

func (c *churn) submit(ctx context.Context, obj client.Object) {
	c.send(ctx, func(ctx context.Context) error { return c.apply(ctx, obj) })
}

func (c *churn) replacePods(ctx context.Context) {
	phase := c.steps % tide
	wanted := fewestPods + (mostPods-fewestPods)*min(phase, tide-phase)/(tide/2)
	for len(c.retirements) >= wanted {
		i := c.dice.IntN(len(c.retirements))
		c.retirements[i]()
		c.retirements = slices.Delete(c.retirements, i, i+1)
	}
	pod := c.newPod(fmt.Sprint("pod-", c.steps))
	life, retire := context.WithCancel(ctx)
	c.retirements = append(c.retirements, retire)
	c.users.Go(func() {
		// As a controller would, so the pods that an outage has held up come in a burst.
		c.insist(life, func(ctx context.Context) error { return client.IgnoreAlreadyExists(c.Create(ctx, pod.DeepCopy())) })
		<-life.Done()
		// One that is left over is like any other when the churn stops.
		c.insist(ctx, func(ctx context.Context) error { return client.IgnoreNotFound(c.Delete(ctx, pod.DeepCopy())) })
	})
}

func (c *churn) changeRollout(ctx context.Context) {
	i := c.dice.IntN(rollouts)
	r := &c.releases[i]
	switch roll := c.dice.IntN(20); {
	case roll < 1 && i > 0: // the next change brings it back; the first stays, since its metrics show which controller leads
		doomed := r.rollout(i)
		c.send(ctx, func(ctx context.Context) error { return c.Delete(ctx, doomed) })
		return
	case roll < 5:
		r.replicas = 1 + c.dice.IntN(6)
	case roll < 8:
		r.milliCPU = 100 * c.dice.Int64N(4) // in place, unless it is in a pool
	case roll < 13:
		r.version, r.limits, r.strategy = r.version+1, c.newLimits(), pick(c.dice, strategies...)
	default:
		r.version++
	}
	c.submit(ctx, r.rollout(i))
}

func (c *churn) limitGroup(ctx context.Context, group input.Group, least, most int) error {
	return c.patch(ctx, &v1alpha1.NodeGroup{}, group.Name, `{"spec": {"minSize": %d, "maxSize": %d}}`, least, most)
}

// liftLimits lets the groups grow until every pod has room.
func (c *churn) liftLimits(ctx context.Context) (err error) {
	for _, group := range c.fleet.Groups {
		err = errors.Join(err, c.limitGroup(ctx, group, group.Min, group.Max))
	}
	return err
}

func (c *churn) deleteWorkloads(ctx context.Context) error {
	if err := c.DeleteAllOf(ctx, &v1alpha1.Rollout{}, client.InNamespace(freeTenant)); err != nil {
		return err
	}
	return c.deletePods(ctx)
}

func (c *cluster) deletePods(ctx context.Context, among ...client.DeleteAllOfOption) (err error) {
	for _, namespace := range namespaces {
		err = errors.Join(err, c.DeleteAllOf(ctx, &corev1.Pod{}, append(among, client.InNamespace(namespace), client.GracePeriodSeconds(0))...))
	}
	return err
}
