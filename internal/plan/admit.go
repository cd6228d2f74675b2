package plan

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// admit does to a pod what the API server's plugins and Stowage's webhook would,
// and returns their refusal. A dry run would need the right to create pods, and
// would not see the namespaces and classes that come with the manifests.
func (p *planner) admit(pod *corev1.Pod) error {
	ranges := list[*corev1.LimitRange](p.objects, pod.Namespace)
	for _, step := range []func(*corev1.Pod) error{limitedBy(ranges, limitranger.PodMutateLimitFunc), p.prioritize, p.addRuntime, p.route} {
		if err := step(pod); err != nil {
			return err
		}
	}
	return limitedBy(ranges, limitranger.PodValidateLimitFunc)(pod)
}

func limitedBy(ranges []*corev1.LimitRange, apply func(*corev1.LimitRange, *core.Pod) error) func(*corev1.Pod) error {
	return func(pod *corev1.Pod) error {
		if len(ranges) == 0 {
			return nil
		}
		var internal core.Pod
		if err := coredefaults.Convert_v1_Pod_To_core_Pod(pod, &internal, nil); err != nil {
			return err
		}
		for _, limits := range ranges {
			if err := apply(limits, &internal); err != nil {
				return fmt.Errorf("LimitRange %s: %w", limits.Name, err)
			}
		}
		return coredefaults.Convert_core_Pod_To_v1_Pod(&internal, pod, nil)
	}
}

// missing refuses a pod for an object that it names, unless the cluster's objects are unknown.
func (p *planner) missing(kind, name string) error {
	if p.cluster.fromFile {
		p.note("%s %s is not in the files, and is assumed to make no difference", kind, name)
		return nil
	}
	return fmt.Errorf("there is no %s %s; create it, or add it to the files", kind, name)
}

func (p *planner) prioritize(pod *corev1.Pod) error {
	if name := pod.Spec.PriorityClassName; name != "" {
		class := get[*schedulingv1.PriorityClass](p.objects, "", name)
		if class == nil {
			return p.missing("PriorityClass", name)
		}
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
		return nil
	}
	for _, class := range list[*schedulingv1.PriorityClass](p.objects, "") {
		if class.GlobalDefault && (pod.Spec.Priority == nil || class.Value < *pod.Spec.Priority) {
			pod.Spec.PriorityClassName, pod.Spec.Priority, pod.Spec.PreemptionPolicy = class.Name, &class.Value, class.PreemptionPolicy
		}
	}
	return nil
}

func (p *planner) addRuntime(pod *corev1.Pod) error {
	spec := &pod.Spec
	if spec.RuntimeClassName == nil {
		return nil
	}
	class := get[*nodev1.RuntimeClass](p.objects, "", *spec.RuntimeClassName)
	if class == nil {
		return p.missing("RuntimeClass", *spec.RuntimeClassName)
	}
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if wants := class.Scheduling; wants != nil {
		if labels.Conflicts(spec.NodeSelector, wants.NodeSelector) {
			return fmt.Errorf("its nodeSelector contradicts that of RuntimeClass %s", class.Name)
		}
		spec.NodeSelector, spec.Tolerations = labels.Merge(spec.NodeSelector, wants.NodeSelector), slices.Concat(spec.Tolerations, wants.Tolerations)
	}
	return nil
}

func (p *planner) asksInForeignDialect(pod *corev1.Pod) bool {
	return request.Asks(pod, request.ForeignResources()...) || p.cluster.pools.AskedBy(pod)
}

// route is Stowage's webhook.
func (p *planner) route(pod *corev1.Pod) error {
	spec, pools := &pod.Spec, p.cluster.pools
	switch {
	case request.UsesOwnNames(pod):
	case !p.asksInForeignDialect(pod):
		return nil
	case spec.SchedulerName == v1alpha1.SchedulerName:
	case spec.SchedulerName != corev1.DefaultSchedulerName || !p.managed(pod.Namespace):
		return nil
	}
	if spec.NodeName != "" {
		return errors.New(manifests.NodeNameRefusal)
	}
	if err := pools.CheckPodLimit(pod); err != nil {
		return err
	}
	// Exported nodes have pools without their profiles.
	if len(p.cluster.profiles) > 0 || !p.cluster.fromFile {
		if err := request.CheckProcesses(pod, p.cluster.profiles); err != nil {
			return err
		}
	}
	if spec.SchedulerName == corev1.DefaultSchedulerName {
		spec.SchedulerName = v1alpha1.SchedulerName
	}
	pools.RemoveOrdinaryCPU(pod)
	return nil
}

func (p *planner) managed(name string) bool {
	namespace := get[*corev1.Namespace](p.objects, "", name)
	if namespace == nil && p.cluster.fromFile {
		p.note("namespace %s is not in the files, and is assumed to be labelled %s=true", name, v1alpha1.LabelManaged)
		return true
	}
	return namespace != nil && namespace.Labels[v1alpha1.LabelManaged] == "true"
}

// misrouted tells how a pod that asks for cards or pools could reach Stowage's. It is empty if the pod does.
func (p *planner) misrouted(pod *corev1.Pod) string {
	switch scheduler := pod.Spec.SchedulerName; {
	case scheduler == v1alpha1.SchedulerName, !request.UsesOwnNames(pod) && !p.asksInForeignDialect(pod):
		return ""
	case scheduler == corev1.DefaultSchedulerName:
		return fmt.Sprintf("to use Stowage's nodes, label namespace %s with %s=true", pod.Namespace, v1alpha1.LabelManaged)
	default:
		return "to use Stowage's nodes, remove its schedulerName, " + scheduler
	}
}
