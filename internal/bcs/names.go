package bcs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The labels of a translated pod. Their values have been through [KubernetesName].
const (
	// LabelDeployment is all that the Rollout selects on. The Rollout has it too.
	LabelDeployment = "bcs.stowage.dev/deployment"
	// labelApplication is BCS's name for the revision.
	labelApplication = "bcs.stowage.dev/application"
	// labelTemplate is a digest, on the pods that a constraint counts.
	labelTemplate = "bcs.stowage.dev/template"
)

// DefaultNamespace stands in for an empty one.
const DefaultNamespace = "defaultGroup"

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// KubernetesName maps a name to a DNS label. One that is valid stays, and one
// whose only fault is capitals loses them, so names that differ only in case
// are one name. Any other keeps what it can and gains a hash, which tells
// my_app from my-app.
func KubernetesName(name string) string {
	lower := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' { // strings.ToLower would make a k of the Kelvin sign
			return r + 'a' - 'A'
		}
		return r
	}, name)
	if len(validation.IsDNS1123Label(lower)) == 0 {
		return lower
	}
	hash := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(lower)))
	stem := strings.TrimPrefix(notInNames.ReplaceAllString(lower, "-"), "-")
	stem = stem[:min(len(stem), validation.DNS1123LabelMaxLength-len(hash))]
	return strings.TrimPrefix(strings.TrimSuffix(stem, "-")+hash, "-")
}

// KubernetesNamespace is [KubernetesName] for a namespace, which may be empty.
func KubernetesNamespace(namespace string) string {
	return KubernetesName(cmp.Or(namespace, DefaultNamespace))
}

// labelKey and labelValue keep what Kubernetes allows in a label, capitals included.
func labelKey(key string) string {
	if len(content.IsLabelKey(key)) == 0 {
		return key
	}
	return KubernetesName(key)
}

func labelValue(value string) string {
	if len(content.IsLabelValue(value)) == 0 {
		return value
	}
	return KubernetesName(value)
}

// objectName maps the name of a config map or a secret, which may have dots.
func objectName(name string) string {
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return KubernetesName(name)
}

// takenNames counts how often each DNS label has been asked for.
type takenNames map[string]int

// take numbers the name if it is taken.
func (taken takenNames) take(name string) string {
	if taken[name]++; taken[name] == 1 {
		return name
	}
	suffix := fmt.Sprint("-", taken[name])
	return taken.take(name[:min(len(name), validation.DNS1123LabelMaxLength-len(suffix))] + suffix)
}
