package input

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	"stowage.dev/stowage/internal/request"
)

// checkPod refuses what the API server or the scheduler would. specPath leads to the pod's spec.
func checkPod(d document, pod *corev1.Pod, specPath ...string) error {
	path := func(more ...string) []string { return slices.Concat(specPath, more) }
	if len(pod.Spec.Containers) == 0 {
		return d.at(specPath...).errorf("the pod has no containers")
	}
	_, err := request.Demand(pod)
	invalid, _ := errors.AsType[*request.Error](err)
	if invalid != nil && invalid.Container == "" {
		return d.at(slices.Concat(specPath[:len(specPath)-1], []string{"metadata", "annotations", invalid.Name})...).errorf("%v", invalid)
	}

	names := map[string]bool{}
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		list := "containers"
		if apps := len(pod.Spec.Containers); i >= apps {
			list, i = "initContainers", i-apps
		}
		resources := path(list, strconv.Itoa(i), "resources")
		switch {
		case names[container.Name]:
			return d.at(path(list, strconv.Itoa(i))...).errorf("two containers are named %q", container.Name)
		case invalid != nil && invalid.Container == container.Name:
			return d.at(append(resources, "limits", invalid.Name)...).errorf("%v", invalid)
		}
		names[container.Name] = true
		if err := checkRequirements(d, &container.Resources, resources); err != nil {
			return err
		}
	}
	if pod.Spec.Resources != nil {
		if err := checkRequirements(d, pod.Spec.Resources, path("resources")); err != nil {
			return err
		}
	}
	return cmp.Or(checkAmounts(d, pod.Spec.Overhead, path("overhead")...), validateSpec(d, pod, specPath))
}

func checkRequirements(d document, r *corev1.ResourceRequirements, path []string) error {
	return cmp.Or(
		checkAmounts(d, r.Requests, slices.Concat(path, []string{"requests"})...),
		checkAmounts(d, r.Limits, slices.Concat(path, []string{"limits"})...),
	)
}

// bearsOnPlacement matches the fields whose validity matters here. A sketch
// without an image, say, can still be placed.
var bearsOnPlacement = regexp.MustCompile(`^(affinity|tolerations|topologySpreadConstraints|nodeSelector|nodeName|resources|(initC|c)ontainers\[\d+]\.(resources|ports|restartPolicy))\b`)

// validateSpec applies the API server's own validation.
func validateSpec(d document, pod *corev1.Pod, specPath []string) error {
	defaulted, spec := pod.DeepCopy(), &core.PodSpec{}
	coredefaults.SetObjectDefaults_Pod(defaulted)
	if err := coredefaults.Convert_v1_PodSpec_To_core_PodSpec(&defaulted.Spec, spec, nil); err != nil {
		return d.at(specPath...).errorf("%v", err)
	}
	options := podutil.GetValidationOptionsFromPodSpecAndMeta(spec, nil, nil, nil)
	options.ResourceIsPod = true
	for _, problem := range validation.ValidatePodSpec(spec, &defaulted.ObjectMeta, field.NewPath("spec"), options) {
		if problem.Field = strings.TrimPrefix(problem.Field, "spec."); bearsOnPlacement.MatchString(problem.Field) {
			return d.at(slices.Concat(specPath, stepsOf(problem.Field))...).errorf("%v", problem)
		}
	}
	return nil
}
