package input

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	strictjson "sigs.k8s.io/json"

	"stowage.dev/stowage/internal/bounded"
	"stowage.dev/stowage/internal/textfile"
)

// decode reads the document strictly into a new T.
func decode[T any](d document) (*T, error) {
	data, err := d.asJSON()
	if err != nil {
		return nil, err
	}
	exported := d.value("metadata", "uid") != nil || d.value("metadata", "resourceVersion") != nil
	value, err := unmarshal[T](data, exported)
	if err == nil {
		return value, nil
	}
	path, err := d.locate(func(part []byte) error {
		_, err := unmarshal[T](part, exported)
		return err
	})
	return nil, d.at(path...).errorf("%s", describe(path, err))
}

func (d document) asJSON() ([]byte, error) {
	data, err := toJSON(d.root)
	if err != nil {
		return nil, d.file.fault(textfile.YAMLFault(d.root.Line, err))
	}
	return data, nil
}

func toJSON(node *yaml.Node) ([]byte, error) {
	var tree any
	if err := node.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(tree)
}

// unmarshal refuses unknown fields. In the status of an exported object they are
// no slip of the pen, but come from another version of Kubernetes.
func unmarshal[T any](data []byte, exported bool) (*T, error) {
	value := new(T)
	return value, bounded.Unmarshal(data, value, func(data []byte, into any) error {
		unknown, err := strictjson.UnmarshalStrict(data, into)
		for _, fault := range unknown {
			if field, ok := errors.AsType[strictjson.FieldError](fault); !ok || !exported || !strings.HasPrefix(field.FieldPath(), "status.") {
				return fault
			}
		}
		return err
	})
}

func isQuantityFault(err error) bool {
	return errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric)
}

// locate finds the value that fails to decode, since the decoders do not say
// where it is. It follows the entry that fails when it stands alone, down to
// one that fails even when emptied.
func (d document) locate(try func([]byte) error) (path []string, cause error) {
	node, whole := d.root, func(n *yaml.Node) *yaml.Node { return n }
	attempt := func(n *yaml.Node) error {
		data, err := toJSON(whole(n))
		if err != nil {
			return err
		}
		return try(data)
	}
	for {
		cause = attempt(node)
		entries := entriesOf(node)
		if len(entries) == 0 || attempt(&yaml.Node{Kind: node.Kind}) != nil {
			return path, cause
		}
		i := slices.IndexFunc(entries, func(e entry) bool { return attempt(alone(node.Kind, e.key, e.value)) != nil })
		if i < 0 {
			return path, cause
		}
		outer, kind, culprit := whole, node.Kind, entries[i]
		whole = func(n *yaml.Node) *yaml.Node { return outer(alone(kind, culprit.key, n)) }
		node, path = culprit.value, append(path, culprit.key)
	}
}

// alone returns a mapping or a sequence of one entry.
func alone(kind yaml.Kind, key string, value *yaml.Node) *yaml.Node {
	if kind == yaml.SequenceNode {
		return &yaml.Node{Kind: kind, Content: []*yaml.Node{value}}
	}
	keyNode := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}
	if key == "<<" {
		keyNode.Tag = "!!merge"
	}
	return &yaml.Node{Kind: kind, Content: []*yaml.Node{keyNode, value}}
}

var typeProblem = regexp.MustCompile(`cannot unmarshal (.+?) into Go .* of type (\S+)`)

func describe(path []string, err error) string {
	field := strings.Join(path, ".")
	if _, unknown := errors.AsType[strictjson.FieldError](err); unknown {
		return "unknown field " + field + "; check its spelling and indentation"
	}
	if isQuantityFault(err) {
		return field + " is not a quantity; write it as in 2, 500m or 6Gi"
	}
	if match := typeProblem.FindStringSubmatch(err.Error()); match != nil {
		problem := field + " has the wrong type: expected " + match[2] + ", found " + match[1]
		if match[1] == "string" && strings.HasPrefix(match[2], "int") {
			problem += "; write digits, without quotes"
		} else if match[2] == "string" && (match[1] == "number" || match[1] == "bool") {
			problem += "; put it in quotes"
		}
		return problem
	}
	return field + ": " + err.Error()
}
