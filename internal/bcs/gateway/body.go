package gateway

import (
	"errors"
	"fmt"
	"mime"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bcs"
	"stowage.dev/stowage/internal/bounded"
)

// document returns the body, if it would do to create a deployment, and the Rollout that it would then get.
func (c call) document() (*bcs.Deployment, *v1alpha1.Rollout, error) {
	body, err := c.json()
	if err != nil {
		return nil, nil, err
	}
	doc, err := bcs.Decode(body)
	if err != nil {
		return nil, nil, err
	}
	rollout, err := bcs.Translate(doc, doc.Metadata.Name)
	if err != nil {
		return nil, nil, err
	}
	warn(c.reply, append(bcs.Notes(doc), bcs.Dropped(body, doc)...))
	return doc, rollout, nil
}

// json returns the body in UTF-8, converted if it is YAML.
func (c call) json() ([]byte, error) {
	body, err := bcs.Limits().Read(c.Body)
	if _, large := errors.AsType[bounded.Excess](err); large {
		return nil, bcs.Errorf(bcs.CodeInvalid, "the body %v; move long values into a config map", err)
	} else if err != nil {
		return nil, bcs.Errorf(bcs.CodeInvalid, "the body %v", err)
	}
	if media, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type")); c.proxied && (media == "application/x-yaml" || media == "application/yaml") {
		if body, err = fromYAML(body); err != nil {
			return nil, bcs.Errorf(bcs.CodeBadYAML, "the body cannot be read as YAML: %v", err)
		}
	}
	if err := bcs.Limits().JSON(body); err != nil {
		return nil, bcs.Errorf(bcs.CodeInvalid, "the body %v", err)
	}
	return body, nil
}

func fromYAML(text []byte) ([]byte, error) {
	roots, err := bcs.Limits().YAML(text)
	switch _, excess := errors.AsType[bounded.Excess](err); {
	case excess:
		return nil, fmt.Errorf("it %w", err)
	case err != nil:
		return nil, err
	case len(roots) > 1:
		return nil, errors.New("it has several documents; send one at a time")
	}
	// Kubernetes converts the first document, even an empty one.
	converted, err := kubeyaml.YAMLToJSON(text)
	if len(roots) == 0 || string(converted) != "null" {
		return converted, err
	}
	if text, err = yaml.Marshal(roots[0]); err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}
