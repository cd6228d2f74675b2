package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	configv1 "k8s.io/kube-scheduler/config/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"stowage.dev/stowage/internal/bounded"
)

const kind = "Policy"

var policyLimits = bounded.Limits{MiB: 1, Depth: 32, Items: 1000}

// head is what tells a Policy from other documents.
type head struct {
	kind, apiVersion string
	hasLists         bool
}

// headOf looks only at the first level, so it is safe with a document that has not been measured.
func headOf(root *yaml.Node) (h head) {
	for i := 1; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		value := cmp.Or(root.Content[i].Alias, root.Content[i])
		switch strings.ToLower(root.Content[i-1].Value) {
		case "kind":
			h.kind = textOf(value)
		case "apiversion":
			h.apiVersion = textOf(value)
		case "predicates", "priorities", "extenders":
			h.hasLists = h.hasLists || value.Kind == yaml.SequenceNode
		}
	}
	return h
}

func textOf(node *yaml.Node) string {
	if node.Tag != "!!str" {
		return ""
	}
	return node.Value
}

func (h head) isPolicy() bool {
	// Auditing and Kyverno have a kind of this name too.
	ours := slices.Contains([]string{"", "v1", configv1.SchemeGroupVersion.String()}, h.apiVersion)
	return ours && (h.kind == kind || h.kind == "" && h.hasLists)
}

// Recognize reports whether the text begins with what is meant as a Policy, with or without faults.
func Recognize(text []byte) bool {
	var document yaml.Node
	return yaml.Unmarshal(asYAML(text), &document) == nil && len(document.Content) > 0 && headOf(document.Content[0]).isPolicy()
}

// decode takes keys in any case, as early schedulers did. Unlike them, it refuses what it would not read.
func decode(text []byte) (*legacyPolicy, error) {
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	if h := headOf(root); !h.isPolicy() {
		return nil, fmt.Errorf("this is not a scheduler Policy, which has the kind %s and the apiVersion v1; found %.60q and %.60q", kind, h.kind, h.apiVersion)
	}
	if text, err = yaml.Marshal(root); err != nil {
		return nil, err
	}
	data, err := kubeyaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	decoder, policy := json.NewDecoder(bytes.NewReader(data)), &legacyPolicy{}
	decoder.DisallowUnknownFields()
	err = decoder.Decode(policy)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s has the wrong type: expected %s, found %s", strings.Replace(mismatch.Field, ".Extender", "", 1), describe(mismatch.Type), mismatch.Value)
	} else if err != nil {
		return nil, fmt.Errorf("%s; check its spelling and where it stands, or remove it", strings.TrimPrefix(err.Error(), "json: "))
	}
	return policy, nil
}

func describe(t reflect.Type) string {
	switch {
	case t.Name() == "Duration":
		return "a whole number of nanoseconds"
	case t.Kind() == reflect.Int32 || t.Kind() == reflect.Int64:
		return "a whole number"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct:
		return "an object"
	default:
		return "a " + t.Kind().String()
	}
}

// parse refuses the further documents and the repeated keys that Kubernetes' conversion would drop without a word.
func parse(text []byte) (*yaml.Node, error) {
	var roots []*yaml.Node
	text, err := policyLimits.Read(bytes.NewReader(text))
	if err == nil {
		roots, err = policyLimits.YAML(asYAML(text))
	}
	switch _, excess := errors.AsType[bounded.Excess](err); {
	case excess:
		return nil, fmt.Errorf("the Policy %w; check that it is one", err)
	case err != nil:
		return nil, fmt.Errorf("the Policy is not valid JSON or YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	case len(roots) != 1:
		return nil, fmt.Errorf("found %d documents; give one Policy", len(roots))
	}
	return roots[0], refuseRepeatedKeys(roots[0])
}

// asYAML rids JSON of what YAML parsers refuse: escaped slashes, and tabs, which there can only be white space.
func asYAML(text []byte) []byte {
	if json.Valid(text) {
		return []byte(strings.NewReplacer(`\\`, `\\`, `\/`, "/", "\t", " ").Replace(string(text)))
	}
	return text
}

func refuseRepeatedKeys(node *yaml.Node) error {
	seen := map[string]bool{}
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			key := strings.ToLower(item.Value)
			if seen[key] {
				return fmt.Errorf("the key %s is given twice in one object; keep one", item.Value)
			}
			seen[key] = true
		} else if err := refuseRepeatedKeys(item); err != nil {
			return err
		}
	}
	return nil
}
