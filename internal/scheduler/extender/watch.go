package extender

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

// newCache returns a cache, not yet started, that tells waiting of what may make room.
func newCache(ctx context.Context, config *rest.Config, labels nodeLabels, waiting *waitingPods) (cache.Cache, error) {
	strip := cache.TransformStripManagedFields() // a kind's own transform takes the place of the default
	c, err := cache.New(config, cache.Options{
		Scheme: kube.NewScheme(), DefaultTransform: strip, DefaultUnsafeDisableDeepCopy: new(true),
		ByObject: map[client.Object]cache.ByObject{
			// A pod that finishes is then deleted from the cache.
			&corev1.Pod{}:  {Field: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")},
			&corev1.Node{}: {Transform: func(obj any) (any, error) { return strip(labels.translate(obj.(*corev1.Node))) }},
		},
	})
	if err != nil {
		return nil, err
	}
	watch := func(kind client.Object, handler toolscache.ResourceEventHandlerFuncs) error {
		informer, err := c.GetInformer(ctx, kind)
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("%w; apply Stowage's custom resource definitions", err)
		} else if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		return err
	}
	changed := func(any) { waiting.changes.Add(1) }
	return c, errors.Join(
		watch(&corev1.Pod{}, toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
			if pod, known := obj.(*corev1.Pod); known {
				waiting.remove(pod)
				if held := request.HoldingOf(pod); held.Empty() {
					return
				}
			}
			changed(obj)
		}}),
		watch(&v1alpha1.GPUQuota{}, toolscache.ResourceEventHandlerFuncs{DeleteFunc: changed, UpdateFunc: func(old, obj any) {
			if old.(*v1alpha1.GPUQuota).Generation != obj.(*v1alpha1.GPUQuota).Generation {
				changed(obj)
			}
		}}),
		watch(&corev1.Node{}, toolscache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(old, obj any) {
			before, after := old.(*corev1.Node), obj.(*corev1.Node)
			if !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Status.Capacity, after.Status.Capacity) {
				changed(obj)
			}
		}}),
		watch(&v1alpha1.NodeInventory{}, toolscache.ResourceEventHandlerFuncs{}),
		c.IndexField(ctx, &corev1.Pod{}, byDialect, func(obj client.Object) []string {
			return []string{strconv.FormatBool(asksForVCuda(obj.(*corev1.Pod)))}
		}),
		c.IndexField(ctx, &corev1.Pod{}, byGrantedNode, func(obj client.Object) []string {
			pod := obj.(*corev1.Pod)
			if held := request.HoldingOf(pod); len(held.Footprint) == 0 && held.Unreadable == nil {
				return nil
			}
			return []string{pod.Spec.NodeName}
		}),
	)
}
