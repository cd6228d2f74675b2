package bounded

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// YAML holds a text to the limits as it would be with its aliases expanded, and
// returns its documents that are not empty. The libraries' own guard counts
// nodes, and would copy one long string any number of times.
func (l Limits) YAML(text []byte) (roots []*yaml.Node, _ error) {
	if err := l.Size(int64(len(text))); err != nil {
		return nil, err
	}
	for decoder, g := yaml.NewDecoder(bytes.NewReader(text)), (gauge{limits: l}); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		root := document.Content[0]
		if err := g.measure(root, 0); err != nil && g.aliased {
			return nil, fmt.Errorf("%w with its aliases expanded", err)
		} else if err != nil {
			return nil, err
		}
		if root.Kind != yaml.ScalarNode || root.Tag != "!!null" {
			roots = append(roots, root)
		}
	}
}

// gauge adds up a text's documents.
type gauge struct {
	limits  Limits
	bytes   int64
	items   int
	aliased bool
}

func (g *gauge) measure(node *yaml.Node, depth int) error {
	if node.Alias != nil {
		node, g.aliased = node.Alias, true
	}
	if node.Kind != yaml.ScalarNode {
		depth++
	}
	if node.Kind == yaml.SequenceNode {
		g.items += len(node.Content)
	}
	g.bytes += int64(len(node.Value)) + 1
	if err := cmp.Or(g.limits.Size(g.bytes), g.limits.shape(depth, g.items)); err != nil {
		return err
	}
	for _, child := range node.Content {
		if err := g.measure(child, depth); err != nil {
			return err
		}
	}
	return nil
}
