package input

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/scheduler/policy"
	"stowage.dev/stowage/internal/textfile"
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

// isPolicy is for a text that may hold anything.
func isPolicy(text []byte) bool {
	for root, err := range textfile.Documents(text) {
		return err == nil && policyText(root) != nil
	}
	return false
}

// addPolicy gives the ConfigMap no namespace: it belongs in its HostedScheduler's, and not where the Policy was.
func (im *Imported) addPolicy(text []byte, at Position) error {
	im.recognized = true
	for _, err := range textfile.Documents(text) {
		if err != nil && !errors.Is(err, textfile.ErrSyntax) { // Translate has its own words for bad syntax
			return at.errorf("the Policy cannot be read: %v", err)
		}
	}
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
