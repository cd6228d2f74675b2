package input

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"stowage.dev/stowage/internal/textfile"
)

// entry is a key of a YAML mapping, or an index of a sequence, with its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func entriesOf(node *yaml.Node) (entries []entry) {
	for i, item := range node.Content {
		switch {
		case node.Kind == yaml.SequenceNode:
			entries = append(entries, entry{strconv.Itoa(i), item.Line, item})
		case i%2 == 1:
			key := node.Content[i-1]
			entries = append(entries, entry{key.Value, key.Line, item})
		}
	}
	return entries
}

func entryNamed(node *yaml.Node, key string) (entry, bool) {
	return findEntry(node, key, func(a, b string) bool { return a == b })
}

func entryInAnyCase(node *yaml.Node, key string) (entry, bool) {
	return findEntry(node, key, strings.EqualFold)
}

func findEntry(node *yaml.Node, key string, same func(a, b string) bool) (entry, bool) {
	items := node.Content
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			return entry{key, items[i].Line, items[i]}, true
		}
		return entry{}, false
	}
	for pair := range slices.Chunk(items, 2) {
		if same(pair[0].Value, key) {
			return entry{pair[0].Value, pair[0].Line, pair[1]}, true
		}
	}
	return entry{}, false
}

// child returns an entry's value, with an alias resolved, or nil.
func child(node *yaml.Node, key string) *yaml.Node {
	if e, found := entryNamed(node, key); found {
		return resolved(e.value)
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func isMapOrNull(node *yaml.Node) bool { return node.Kind == yaml.MappingNode || isNull(node) }

// fieldsOf returns the entries of a map in order of key, with anchors and merges resolved.
func fieldsOf(parent entry, at locator, example string) (fields []entry, _ error) {
	if !isMapOrNull(parent.value) {
		return nil, at(parent.line).errorf("%s must be a map, with entries such as %s", parent.key, example)
	}
	lines := map[string]int{}
	for _, e := range entriesOf(parent.value) {
		if first, repeated := lines[e.key]; repeated {
			return nil, at(e.line).errorf("%s is also at %s; keep one of the duplicates", e.key, at(first))
		}
		lines[e.key] = e.line
	}
	var values map[string]yaml.Node
	if err := parent.value.Decode(&values); err != nil {
		return nil, at.fault(textfile.YAMLFault(parent.line, err))
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		fields = append(fields, entry{key, cmp.Or(lines[key], value.Line), resolved(&value)})
	}
	return fields, nil
}

// textOf returns a scalar as it was written, be it 010 or yes.
func textOf(field entry, at locator, example string) (string, error) {
	if field.value.Kind != yaml.ScalarNode {
		return "", at(field.line).errorf("%s must be one value, such as %s", field.key, example)
	} else if isNull(field.value) {
		return "", nil
	}
	return field.value.Value, nil
}
