package textfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// ErrSyntax is in the faults that a parser has found. Only those may quote the text.
var ErrSyntax = errors.New("not valid")

// Documents yields the root of each YAML document, or of each of a series of JSON
// values. That of an empty document has the tag !!null. A root can be walked and
// decoded without further care, aliases and all. An error is a [*Fault], and comes last.
func Documents(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if !utf8.Valid(text) {
			yield(nil, notUTF8(text))
			return
		}
		next, limits := yamlRoots(text), newGauge()
		if isJSON(text) {
			next = newJSONParser(text).next
		}
		for {
			root, err := next()
			if errors.Is(err, io.EOF) {
				return
			} else if err == nil {
				err = limits.measure(root, 0, nil)
			}
			if err != nil {
				yield(nil, err)
				return
			} else if !yield(root, nil) {
				return
			}
		}
	}
}

func notUTF8(text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			break
		}
	}
	return faultf(number, "the file is not in UTF-8; save it so")
}

func yamlRoots(text []byte) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil {
			return nil, withHint(YAMLFault(1, err), text)
		}
		return document.Content[0], nil
	}
}

var yamlProblem = regexp.MustCompile(`^(?:unmarshal errors:\s+)?line (\d+): (.*)`)

// YAMLFault locates an error of the YAML library, at the given line if it names none.
func YAMLFault(line int, err error) *Fault {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlProblem.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = match[2]
	}
	return syntaxFault(line, "YAML", problem)
}
