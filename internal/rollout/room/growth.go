package room

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/step"
	"stowage.dev/stowage/internal/whatif"
)

// Grow implements [step.Room].
func (r *Room) Grow(revision string) (step.Seat, bool) {
	pod, shortfall := r.admitted(revision)
	if shortfall != nil || !r.loadWorld() {
		return step.Seat{}, false
	}
	var groups v1alpha1.NodeGroupList
	if r.err = r.client.List(r.ctx, &groups); r.err != nil {
		return step.Seat{}, false
	}
	slices.SortFunc(groups.Items, func(a, b v1alpha1.NodeGroup) int { return cmp.Compare(a.Name, b.Name) })
	for i := range groups.Items {
		if placed := r.world.grow(&groups.Items[i], pod); placed != nil {
			return r.keep(pod, placed), true
		}
	}
	return step.Seat{}, false
}

// grow adds the group's next node if the pod then fits.
func (w *world) grow(group *v1alpha1.NodeGroup, pod *corev1.Pod) *corev1.Pod {
	added := 0
	for _, name := range w.groupOf {
		if name == group.Name {
			added++
		}
	}
	if group.Status.Template == nil || added >= int(group.Status.Coming)+int(group.Status.Headroom) {
		return nil
	}
	// No real node has such a name.
	name := fmt.Sprintf("%s/new-%d", group.Name, added)
	w.AddNode(whatif.NewNode(group.Status.Template, group.Name, name))
	placed, _ := w.place(pod)
	if placed == nil {
		_, err := w.RemoveNode(name)
		w.check(err)
		return nil
	}
	w.groupOf[name] = group.Name
	return placed
}
