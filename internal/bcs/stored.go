package bcs

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	// AnnotationDocument on a Rollout holds the document that it was translated from, as JSON. [Decode] reads it.
	AnnotationDocument = "bcs.stowage.dev/document"
	// AnnotationApplication on a pod template is the name of its application, as it was given to [Translate].
	AnnotationApplication = "bcs.stowage.dev/application"
)

// maxDocumentBytes limits a document as it is stored. Two fit within Kubernetes' 256 KiB of annotations.
const maxDocumentBytes = 100 << 10

// Stored returns the document of a Rollout, or nil if it was not made from one.
// Where a password was given as a literal, it has a reference to the [PullSecret].
func Stored(rollout *v1alpha1.Rollout) (*Deployment, error) {
	text, ok := rollout.Annotations[AnnotationDocument]
	if !ok {
		return nil, nil
	}
	return Decode([]byte(text))
}

func store(doc *Deployment, application string) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(doc.withContainers(func(i int, c *Container) {
		if c.hasLiteralPassword() {
			c.ImagePullPasswd = secretPrefix + PullSecretName(application) + secretSeparator + passwordKey(i)
		}
	}))
	switch {
	case err != nil:
		return "", Errorf(CodeInvalid, "the document cannot be stored: %v", err)
	case text.Len() > maxDocumentBytes:
		return "", Errorf(CodeInvalid, "the document takes %d bytes, and may take %d; move long values into a config map", text.Len(), maxDocumentBytes)
	}
	return strings.TrimSpace(text.String()), nil
}

// withContainers returns a shallow copy whose containers have been edited.
func (d *Deployment) withContainers(edit func(int, *Container)) *Deployment {
	doc := *d
	if d.Spec.Template != nil {
		template := *d.Spec.Template
		template.Spec.Containers = slices.Clone(template.Spec.Containers)
		for i := range template.Spec.Containers {
			edit(i, &template.Spec.Containers[i])
		}
		doc.Spec.Template = &template
	}
	return &doc
}
