package gateway

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bcs"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/verb"
)

// resize changes nothing in the template but CPU and memory, whatever else has been edited there, so that no pod is replaced.
func (g *gateway) resize(ctx context.Context, d *deployment, doc *bcs.Deployment) error {
	if err := d.require("args=resource", statusRunning); err != nil {
		return err
	}
	stored := d.definition()
	if stored.Spec.Template == nil {
		return verb.Refusal("it was bound, and has no template to resize; send a rolling update first")
	}
	if err := bcs.CheckResize(stored, doc, int(d.instances())); err != nil {
		return err
	}
	if err := bcs.CheckPasswords(stored, doc, g.reader(ctx, d.Namespace)); err != nil {
		return err
	}
	for i, container := range stored.Spec.Template.Spec.Containers {
		doc.Spec.Template.Spec.Containers[i].ImagePullPasswd = container.ImagePullPasswd // the pull secret stays as it is
	}
	next, err := bcs.Translate(doc, d.application())
	if err != nil {
		return err
	}
	template, err := g.templateInForce(ctx, d)
	if err != nil {
		return err
	}
	if err := copySizes(template, next.Spec.Template); err != nil {
		return err
	}
	resized, err := revision.New(d.Rollout, template, 0)
	if err != nil {
		return err
	}
	if err := d.redefine(next, d.last.Time, resized.Name); err != nil {
		return err
	}
	// BCS resizes all pods at once, without the steps of an update.
	strategy := &d.Spec.Strategy
	strategy.Resize, strategy.Manual, strategy.StepInterval = v1alpha1.ResizeInPlace, false, metav1.Duration{}
	d.Spec.Template, d.Spec.Paused = template, false
	return nil
}

// templateInForce returns a copy. After a cancel, the spec has the one that was set aside.
func (g *gateway) templateInForce(ctx context.Context, d *deployment) (*corev1.PodTemplateSpec, error) {
	if d.Spec.Template != nil && !d.cancelled() {
		return d.Spec.Template.DeepCopy(), nil
	}
	history, err := revision.List(ctx, g.api, d.Rollout)
	if err != nil {
		return nil, err
	}
	if target := history.Named(d.Status.Target()); target != nil {
		return target.Template, nil
	}
	return nil, verb.Refusal("its revision " + d.Status.Target() + " is gone; send a rolling update")
}

func copySizes(to, from *corev1.PodTemplateSpec) error {
	if len(to.Spec.Containers) != len(from.Spec.Containers) {
		return verb.Refusal("its Rollout has been given other containers than the document's; send a rolling update")
	}
	for i, container := range from.Spec.Containers {
		if err := checkInPlace(&to.Spec.Containers[i], &container.Resources); err != nil {
			return bcs.Errorf(bcs.CodeNotAllowed, "spec.template.spec.containers[%d].resources: %v; send this as a rolling update", i, err)
		}
		sized := &to.Spec.Containers[i].Resources
		sized.Limits, sized.Requests = withSizes(sized.Limits, container.Resources.Limits), withSizes(sized.Requests, container.Resources.Requests)
	}
	return nil
}

var sizeNames = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// checkInPlace refuses sizes that only a new pod could have.
func checkInPlace(c *corev1.Container, next *corev1.ResourceRequirements) error {
	for _, name := range sizeNames {
		was, will := sizeOf(&c.Resources, name), sizeOf(next, name)
		switch {
		case equality.Semantic.DeepEqual(was, will):
			continue
		case was.Limit != nil && will.Limit == nil:
			return fmt.Errorf("a running container cannot shed its %s limit", name)
		case will.Request == nil:
			return fmt.Errorf("a running container cannot shed its %s request", name)
		}
		if err := revision.CheckLiveResize(c, name); err != nil {
			return err
		}
	}
	return nil
}

// size is a container's CPU or memory. What it does not have is nil.
type size struct{ Request, Limit *resource.Quantity }

func sizeOf(resources *corev1.ResourceRequirements, name corev1.ResourceName) (s size) {
	if limit, ok := resources.Limits[name]; ok {
		s = size{&limit, &limit} // a limit alone is the request too
	}
	if asked, ok := resources.Requests[name]; ok {
		s.Request = &asked
	}
	return s
}

func withSizes(amounts, sizes corev1.ResourceList) corev1.ResourceList {
	if amounts == nil {
		amounts = corev1.ResourceList{}
	}
	for _, name := range sizeNames {
		delete(amounts, name)
		if amount, ok := sizes[name]; ok {
			amounts[name] = amount
		}
	}
	return amounts
}
