package admission

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"stowage.dev/stowage/internal/bounded"
)

// template is as much of a pod as bears on its grant. The rest is most of a pod, and every creation waits for this.
type template struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		SchedulerName  string                       `json:"schedulerName"`
		NodeName       string                       `json:"nodeName"`
		InitContainers []container                  `json:"initContainers"`
		Containers     []container                  `json:"containers"`
		Resources      *corev1.ResourceRequirements `json:"resources"`

		// A workload has one of these instead.
		Template    *template `json:"template"`
		JobTemplate *template `json:"jobTemplate"`
	} `json:"spec"`
}

type container struct {
	Name      string                      `json:"name"`
	Resources corev1.ResourceRequirements `json:"resources"`
	Command   []string                    `json:"command"`
	Args      []string                    `json:"args"`
	Env       []corev1.EnvVar             `json:"env"`
}

// decode returns a pod, or a workload's template as a pod, and the JSON pointer to its spec.
func decode(raw []byte) (_ *corev1.Pod, specPath string, _ error) {
	if len(raw) == 0 {
		return nil, "", errors.New("the review has no object")
	}
	if err := reviewLimits.JSON(raw); err != nil {
		return nil, "", fmt.Errorf("the object %w", err)
	}
	t, specPath := &template{}, "/spec"
	if err := bounded.Unmarshal(raw, t, json.Unmarshal); err != nil {
		return nil, "", err
	}
	if t.Spec.JobTemplate != nil {
		t, specPath = t.Spec.JobTemplate, specPath+"/jobTemplate/spec"
	}
	if t.Spec.Template != nil {
		t, specPath = t.Spec.Template, specPath+"/template/spec"
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		SchedulerName: t.Spec.SchedulerName, NodeName: t.Spec.NodeName, Resources: t.Spec.Resources,
		InitContainers: expand(t.Spec.InitContainers), Containers: expand(t.Spec.Containers),
	}}
	pod.Annotations = t.Metadata.Annotations
	return pod, specPath, nil
}

func expand(containers []container) []corev1.Container {
	expanded := make([]corev1.Container, len(containers))
	for i, c := range containers {
		expanded[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Command: c.Command, Args: c.Args, Env: c.Env}
	}
	return expanded
}
