package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// isJSON tells JSON from YAML in flow style, and from YAML of which only the first document is JSON.
func isJSON(text []byte) bool {
	opens := func(text []byte) bool { return len(text) > 0 && (text[0] == '{' || text[0] == '[') }
	decoder := json.NewDecoder(bytes.NewReader(text))
	if !opens(bytes.TrimSpace(text)) || decoder.Decode(new(json.RawMessage)) != nil {
		return false
	}
	rest := bytes.TrimSpace(text[decoder.InputOffset():])
	return len(rest) == 0 || opens(rest)
}

// jsonParser reads JSON into YAML's nodes, which keep lines and repeated keys. The
// YAML parser refuses some JSON: an escaped emoji, a long key, one value after another.
type jsonParser struct {
	text    []byte
	decoder *json.Decoder
	// line is that of the offset, which is the end of the last token.
	line, offset int
}

func newJSONParser(text []byte) *jsonParser {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return &jsonParser{text: text, decoder: decoder, line: 1}
}

func (p *jsonParser) next() (*yaml.Node, error) {
	if len(bytes.TrimSpace(p.text[p.offset:])) == 0 {
		return nil, io.EOF
	}
	return p.value(0)
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number, bool:
		node.Value = fmt.Sprint(token)
	case nil:
		node.Value = "null"
	case json.Delim:
		if node.Kind = yaml.MappingNode; token == '[' {
			node.Kind = yaml.SequenceNode
		}
		err = p.fill(node, depth)
	}
	node.Tag = node.ShortTag()
	return node, err
}

func (p *jsonParser) fill(parent *yaml.Node, depth int) error {
	if depth == maxDepth {
		return tooDeep(p.line)
	}
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := p.token()
	return err
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	end := int(p.decoder.InputOffset())
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:end], []byte("\n")), end
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it ends too early")
	}
	if err != nil {
		return nil, syntaxFault(p.line, "JSON", err.Error())
	}
	return token, nil
}
