package input

import (
	"fmt"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/scheduler/policy"
)

const (
	// policyKey is where kube-scheduler looked in a ConfigMap.
	policyKey = "policy.cfg"
	// configurationKey is where a HostedScheduler looks.
	configurationKey  = "config.yaml"
	configurationName = "scheduler-config"
)

// policyText returns a document as text if it is a scheduler Policy, and else nil.
func policyText(root *yaml.Node) []byte {
	if text, err := yaml.Marshal(root); err == nil && policy.Recognize(text) {
		return text
	}
	return nil
}

// addPolicy gives the ConfigMap no namespace: it belongs in its HostedScheduler's, and not where the Policy was.
func (im *Imported) addPolicy(text []byte, at Position) error {
	im.recognized = true
	config, notes, err := policy.Translate(text)
	if err != nil {
		return at.errorf("%v", err)
	}
	translated, err := policy.Marshal(config)
	if err != nil {
		return err
	}
	name := configurationName
	if im.policies++; im.policies > 1 {
		name = fmt.Sprintf("%s-%d", name, im.policies)
		im.Notes.add(at, "this further Policy becomes the ConfigMap "+name)
	}
	for _, note := range notes {
		im.Notes.add(at, note)
	}
	im.Objects = append(im.Objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{configurationKey: string(translated)}})
	return nil
}
