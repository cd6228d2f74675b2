package textfile

import (
	"cmp"

	"go.yaml.in/yaml/v3"
)

// Limits, all well above real use.
const (
	maxDepth = 100
	// maxAliasMiB is what aliases may add to a text. The library's own guard counts
	// nodes, and would copy one long string any number of times.
	maxAliasMiB = 16
	// The library compares each key of a map with every other, and words an error for each like pair.
	maxKeys         = 20_000
	maxRepeatedKeys = 100
)

// gauge holds one text's documents to the limits. An alias may point into an earlier document.
type gauge struct{ aliasBytesLeft int }

func newGauge() *gauge { return &gauge{maxAliasMiB << 20} }

// measure takes the outermost alias that has led to the node, if any.
func (g *gauge) measure(node *yaml.Node, depth int, alias *yaml.Node) error {
	if node.Alias != nil {
		node, alias = node.Alias, cmp.Or(alias, node)
	}
	if alias != nil {
		if g.aliasBytesLeft -= len(node.Value) + 1; g.aliasBytesLeft < 0 {
			return faultf(alias.Line, "the aliases stand for more than %d MiB; use fewer", maxAliasMiB)
		}
	} else if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
	}
	if isScalar := node.Kind == yaml.ScalarNode; !isScalar && depth == maxDepth {
		if alias != nil {
			return faultf(alias.Line, "the alias contains itself, or nests the data more than %d deep", maxDepth)
		}
		return tooDeep(node.Line)
	}
	for _, child := range node.Content {
		if err := g.measure(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}

func tooDeep(line int) error { return faultf(line, "the data is nested more than %d deep", maxDepth) }

func checkKeys(mapping *yaml.Node) error {
	keys := len(mapping.Content) / 2
	if keys > maxKeys {
		return faultf(mapping.Line, "the map has more than %d keys; split it", maxKeys)
	} else if keys <= maxRepeatedKeys {
		return nil
	}
	distinct := make(map[string]bool, keys)
	for i := range keys {
		distinct[mapping.Content[2*i].Value] = true
	}
	if keys-len(distinct) > maxRepeatedKeys {
		return faultf(mapping.Line, "the map repeats its keys more than %d times; put a line of --- between documents", maxRepeatedKeys)
	}
	return nil
}
