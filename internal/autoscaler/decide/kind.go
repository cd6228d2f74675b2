package decide

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// kind is the pods that the scheduler's filters cannot tell apart. A long queue has few.
type kind struct {
	demand   *placement.Demand
	priority int32
	// social pods go by where other pods are.
	social bool
	// plain pods compete for nothing but what the engine counts.
	plain bool
	// advertised is what a node has to list, for a pod of another scheduler than Stowage's.
	advertised corev1.ResourceList
}

// servedBy keeps other schedulers' pods off the cards and pools that Stowage manages, which no node lists.
func (k *kind) servedBy(node *corev1.Node) bool { return k.unlisted(node) == "" }

func (k *kind) unlisted(node *corev1.Node) (first corev1.ResourceName) {
	for name, amount := range k.advertised {
		if amount.Cmp(node.Status.Allocatable[name]) > 0 && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// kinds sorts pods.
type kinds struct {
	known map[kindKey]*kind
	// selected are the label keys that some pod's rules look at. The others, such as a Job's name, make no difference.
	selected sets.Set[string]
	storage  storage
}

type kindKey struct {
	demand, namespace, nominated string
	priority                     int32
	ours                         bool
	traits                       string
}

// traits is the rest of what filters read of a pod.
type traits struct {
	Labels       map[string]string                 `json:",omitempty"`
	Constraints  string                            `json:",omitempty"`
	NodeSelector map[string]string                 `json:",omitempty"`
	Affinity     *corev1.Affinity                  `json:",omitempty"`
	Spread       []corev1.TopologySpreadConstraint `json:",omitempty"`
	Tolerations  []corev1.Toleration               `json:",omitempty"`
	Ports        []corev1.ContainerPort            `json:",omitempty"`
	Resources    corev1.ResourceList               `json:",omitempty"`
	Disks        []disk                            `json:",omitempty"`
	// Claimant is set for a pod with device claims, which makes it a kind of its own.
	Claimant string `json:",omitempty"`
}

// newKinds takes a snapshot's context, and all the pods that bear on each other.
func newKinds(context []runtime.Object, pods []*corev1.Pod) *kinds {
	ks := &kinds{known: map[kindKey]*kind{}, selected: sets.New[string](), storage: storageOf(context, pods)}
	for _, pod := range pods {
		for _, t := range tiesOf(pod) {
			if t.selector == nil {
				continue
			}
			ks.selected.Insert(slices.Collect(maps.Keys(t.selector.MatchLabels))...).Insert(t.ownKeys...)
			for _, expression := range t.selector.MatchExpressions {
				ks.selected.Insert(expression.Key)
			}
		}
	}
	return ks
}

func (ks *kinds) of(pod *corev1.Pod) (*kind, error) {
	demand, err := request.Demand(pod)
	if err != nil {
		return nil, err
	}
	t := ks.traitsOf(pod)
	encoded, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	key := kindKey{demand.Key(), pod.Namespace, pod.Status.NominatedNodeName, corev1helpers.PodPriority(pod), pod.Spec.SchedulerName == v1alpha1.SchedulerName, string(encoded)}
	if known := ks.known[key]; known != nil {
		return known, nil
	}
	k := &kind{demand: demand, priority: key.priority, social: len(tiesOf(pod)) > 0}
	k.plain = !k.social && len(t.Ports)+len(t.Disks) == 0 && t.Claimant == ""
	for name := range t.Resources {
		k.plain = k.plain && countedByEngine(name)
	}
	if !key.ours {
		k.advertised = t.Resources
	}
	ks.known[key] = k
	return k, nil
}

func countedByEngine(name corev1.ResourceName) bool {
	return request.IsOwnName(name) || slices.Contains(request.UnadvertisedResources(), name)
}

func (ks *kinds) traitsOf(pod *corev1.Pod) *traits {
	spec := &pod.Spec
	t := &traits{
		Labels: maps.Clone(pod.Labels), Constraints: pod.Annotations[v1alpha1.AnnotationConstraints],
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Spread: spec.TopologySpreadConstraints, Tolerations: spec.Tolerations,
		Resources: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), Disks: ks.storage.disksOf(pod),
	}
	if t.Constraints == "" {
		maps.DeleteFunc(t.Labels, func(key, _ string) bool { return !ks.selected.Has(key) })
	}
	delete(t.Resources, corev1.ResourceCPU)
	delete(t.Resources, corev1.ResourceMemory)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort != 0 {
					t.Ports = append(t.Ports, port)
				}
			}
		}
	}
	if len(spec.ResourceClaims) > 0 {
		t.Claimant = string(pod.UID)
	}
	return t
}
