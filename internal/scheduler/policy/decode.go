package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	configv1 "k8s.io/kube-scheduler/config/v1"
	kubeyaml "sigs.k8s.io/yaml"
)

const kind = "Policy"

// head is what tells a Policy from other documents.
type head struct {
	Kind, APIVersion                  string
	Predicates, Priorities, Extenders []json.RawMessage
}

func (h *head) isPolicy() bool {
	// Auditing and Kyverno have a kind of this name too.
	ours := slices.Contains([]string{"", "v1", configv1.SchemeGroupVersion.String()}, h.APIVersion)
	return ours && (h.Kind == kind || h.Kind == "" && (h.Predicates != nil || h.Priorities != nil || h.Extenders != nil))
}

// Recognize reports whether the text begins with what is meant as a Policy, with or without faults.
func Recognize(text []byte) bool {
	var h head
	if data, err := kubeyaml.YAMLToJSON(asYAML(text)); err == nil {
		_ = json.Unmarshal(data, &h) // reads on past a value of the wrong type
	}
	return h.isPolicy()
}

// decode takes keys in any case, as early schedulers did. Unlike them, it refuses what it would not read.
func decode(text []byte) (*legacyPolicy, error) {
	data, err := toJSON(text)
	if err != nil {
		return nil, err
	}
	var h head
	if _ = json.Unmarshal(data, &h); !h.isPolicy() {
		return nil, fmt.Errorf("this is not a scheduler Policy, which has the kind %s and the apiVersion v1; found %q and %q", kind, h.Kind, h.APIVersion)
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

// toJSON parses the text twice, since Kubernetes' conversion drops further documents and repeated keys without a word.
func toJSON(text []byte) ([]byte, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(asYAML(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("the Policy is not valid JSON or YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			roots = append(roots, root)
		}
	}
	if len(roots) != 1 {
		return nil, fmt.Errorf("found %d documents; give one Policy", len(roots))
	}
	if err := refuseRepeatedKeys(roots[0]); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(roots[0])
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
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
