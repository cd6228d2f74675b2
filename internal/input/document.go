package input

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"stowage.dev/stowage/internal/textfile"
)

// document is one object of a YAML or JSON file, with its line numbers.
type document struct {
	file             file
	root             *yaml.Node
	apiVersion, kind string
}

// eachDocument visits a file's objects, and those of its Lists in their place.
func eachDocument(f file, visit func(document) error) error {
	return eachRoot(f, func(root *yaml.Node) error {
		readAsKubectl(root)
		return document{file: f, root: root}.expand(visit)
	})
}

// eachRoot visits a file's documents that are not empty. A list, as jq and
// PowerShell print several objects, stands for its items.
func eachRoot(f file, visit func(*yaml.Node) error) error {
	for document, err := range textfile.Documents(f.text) {
		if err != nil {
			return f.fault(err)
		}
		roots := []*yaml.Node{document}
		if document.Kind == yaml.SequenceNode {
			roots = document.Content
		}
		for _, root := range roots {
			if root = resolved(root); isNull(root) {
				continue
			} else if err := visit(root); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d document) expand(visit func(document) error) error {
	if d.root.Kind != yaml.MappingNode {
		return d.at().errorf("expected a YAML object or a CSV header, and found neither")
	}
	// Were the first kind one that is skipped, the second object would go unseen.
	kinds := slices.DeleteFunc(entriesOf(d.root), func(e entry) bool { return e.key != "kind" })
	if len(kinds) > 1 {
		return d.file.at(kinds[1].line).errorf("the object has a second kind; put a line of --- between objects")
	}
	d.kind, d.apiVersion = cmp.Or(d.text("kind"), d.kind), cmp.Or(d.text("apiVersion"), d.apiVersion)
	items := d.value("items")
	itemKind, isList := strings.CutSuffix(d.kind, "List")
	if !isList || items == nil {
		return visit(d)
	}
	if items.Kind != yaml.SequenceNode && !isNull(items) {
		return d.at("items").errorf("items must be a list")
	}
	for _, item := range items.Content {
		// The items of a PodList, say, do not repeat their kind.
		if err := (document{d.file, resolved(item), d.apiVersion, itemKind}).expand(visit); err != nil {
			return err
		}
	}
	return nil
}

var (
	wholeFloat = regexp.MustCompile(`^(-?(?:0|[1-9]\d{0,17}))\.0*$`)
	notFinite  = regexp.MustCompile(`(?i)^[+-]?\.(nan|inf)$`)
)

// readAsKubectl retags what YAML 1.2 reads differently from kubectl. What JSON
// has no number for becomes text, so that a fault in it is told by its field.
func readAsKubectl(node *yaml.Node) {
	for i, item := range node.Content {
		isKey, isFloat := node.Kind == yaml.MappingNode && i%2 == 0, item.Tag == "!!float"
		switch {
		case item.Kind != yaml.ScalarNode:
			readAsKubectl(item)
		case isKey && item.Tag != "!!merge", item.Tag == "!!timestamp", isFloat && notFinite.MatchString(item.Value):
			item.Tag = "!!str"
		case isFloat && wholeFloat.MatchString(item.Value):
			item.Tag, item.Value = "!!int", wholeFloat.ReplaceAllString(item.Value, "$1")
		case item.Style == 0 && slices.Contains([]string{"yes", "on"}, strings.ToLower(item.Value)):
			item.Tag, item.Value = "!!bool", "true"
		case item.Style == 0 && slices.Contains([]string{"no", "off"}, strings.ToLower(item.Value)):
			item.Tag, item.Value = "!!bool", "false"
		}
	}
}

// value returns the node at a path, with an alias resolved, or nil.
func (d document) value(path ...string) *yaml.Node {
	node := d.root
	for _, key := range path {
		if node = child(node, key); node == nil {
			return nil
		}
	}
	return node
}

// text returns the scalar at a path, or "".
func (d document) text(path ...string) string {
	if node := d.value(path...); node != nil {
		return node.Value
	}
	return ""
}

// at returns the position of a path, or of as much of it as the document has.
func (d document) at(path ...string) Position { return d.follow(path, entryNamed) }

// atField is [document.at] for a path such as a.b[0].c, whose keys match in any case.
func (d document) atField(field string) Position { return d.follow(stepsOf(field), entryInAnyCase) }

func stepsOf(field string) []string {
	return strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

func (d document) follow(path []string, find func(*yaml.Node, string) (entry, bool)) Position {
	last := entry{line: d.root.Line, value: d.root}
	for _, key := range path {
		next, found := find(last.value, key)
		if !found {
			break
		}
		last = next
	}
	return d.file.at(last.line)
}
