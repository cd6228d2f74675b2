package request

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// dialect is one way to ask for cards.
type dialect struct {
	resources []corev1.ResourceName
	// share reads a container's limits, of which at least one is of this dialect.
	// The share is zero if they ask for no card.
	share func(limits) (placement.Share, *Error)
}

var dialects = []dialect{native, nvidia, vcuda}

// ForeignResources lists the other systems' resource names that ask for cards.
func ForeignResources() []corev1.ResourceName {
	return slices.Concat(nvidia.resources, vcuda.resources)
}

// UnadvertisedResources lists the foreign names that a node with Stowage's cards
// does not list, and that a scheduler must therefore not look for.
func UnadvertisedResources() []corev1.ResourceName { return append(ForeignResources(), hamiPriority) }

// UnadvertisedGroups lists the groups of resource names that a scheduler must not look for either.
func UnadvertisedGroups() []string {
	groups := []string{v1alpha1.GroupName}
	for _, d := range poolDialects {
		groups = append(groups, strings.TrimSuffix(d.prefix, "/"))
	}
	return groups
}

// MayWantGrant reports, without parsing it, whether the pod asks for cards or pools in any way.
func MayWantGrant(pod *corev1.Pod) bool {
	return UsesOwnNames(pod) || MayAskForPools(pod) || Asks(pod, nvidia.resources...) || Asks(pod, pluginResources...)
}

// UsesOwnNames reports whether a container asks for something in Stowage's names.
func UsesOwnNames(pod *corev1.Pod) bool { return asksAny(pod, IsOwnName) }

func asksAny(pod *corev1.Pod, matches func(corev1.ResourceName) bool) bool {
	for container := range containers(pod) {
		if limits(container.Resources.Limits).asksAny(matches) {
			return true
		}
	}
	return false
}

// Asks reports whether a container asks for some of any of the resources.
func Asks(pod *corev1.Pod, names ...corev1.ResourceName) bool {
	for container := range containers(pod) {
		if limits(container.Resources.Limits).firstAsked(names) != "" {
			return true
		}
	}
	return false
}

// IsOwnName reports whether a resource is in Stowage's group. That includes every subgroup, so that a misspelt one is refused.
func IsOwnName(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1alpha1.GroupName+"/") || strings.Contains(string(name), "."+v1alpha1.GroupName+"/")
}

// isGranted reports whether a resource asks for cards or pools, in any dialect.
func isGranted(name corev1.ResourceName) bool {
	return IsOwnName(name) || isPoolResource(name) || slices.Contains(nvidia.resources, name) || slices.Contains(vcuda.resources, name)
}

// shareOf reads a container's request, in whichever dialect it is.
func shareOf(container *corev1.Container) (share placement.Share, err *Error) {
	if err = checkNames(&container.Resources); err == nil {
		share, err = limits(container.Resources.Limits).share()
	}
	if err != nil {
		err.Container = container.Name
	}
	return share, err
}

// checkNames catches what nothing else would, since the stock plugins ignore these resources.
func checkNames(resources *corev1.ResourceRequirements) *Error {
	unknown := func(name corev1.ResourceName) bool {
		return IsOwnName(name) && !slices.Contains(native.resources, name) && !isPoolResource(name)
	}
	if name := firstName(resources.Limits, unknown); name != "" {
		return refuse(name, "is not a resource; use %s, %s or %s for cards, and %s<pool> or %s<pool> for CPU pools",
			v1alpha1.ResourceGPU, v1alpha1.ResourceGPUPercent, v1alpha1.ResourceGPUMemory, v1alpha1.ResourcePrefixCores, v1alpha1.ResourcePrefixMilliCPU)
	}
	unlimited := func(name corev1.ResourceName) bool {
		_, limited := resources.Limits[name]
		return !limited && isGranted(name)
	}
	if name := firstName(resources.Requests, unlimited); name != "" {
		return refuse(name, "is only in requests; move it to limits")
	}
	return nil
}

// firstName goes by the alphabet, so that a pod with two faults always gets the same message.
func firstName(list corev1.ResourceList, matches func(corev1.ResourceName) bool) (first corev1.ResourceName) {
	for name := range list {
		if (first == "" || name < first) && matches(name) {
			first = name
		}
	}
	return first
}

func refuse(name corev1.ResourceName, format string, args ...any) *Error {
	return &Error{Name: string(name), Problem: fmt.Sprintf(format, args...)}
}

func (l limits) share() (share placement.Share, _ *Error) {
	// Charts often list every dialect, and set the unused ones to 0.
	var asked corev1.ResourceName
	for _, d := range dialects {
		if name := l.firstAsked(d.resources); name != "" && asked != "" {
			return share, refuse(name, "and %s are two ways to ask for cards; keep one", asked)
		} else if name != "" {
			asked = name
		}
	}
	for _, d := range dialects {
		if slices.Contains(d.resources, asked) || asked == "" && slices.ContainsFunc(d.resources, l.has) {
			if share, err := d.share(l); err != nil || share.Cards > 0 {
				return share, err
			}
		}
	}
	return share, nil
}
