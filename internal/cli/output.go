package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// format is the value of -o. Empty is text for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatWide format = "wide"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains([]format{formatJSON, formatYAML, formatWide}, format(value)) {
		return fmt.Errorf("choose %s, %s or %s", formatJSON, formatYAML, formatWide)
	}
	*f = format(value)
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Output format: json, yaml or wide")
	completeFlag(cmd, "output", string(formatJSON), string(formatYAML), string(formatWide))
}

// print writes a result in the format, or has asText write it.
func (f format) print(w io.Writer, result any, asText func(io.Writer)) error {
	var data []byte
	var err error
	switch f {
	case formatJSON:
		data, err = json.MarshalIndent(result, "", "  ")
		data = append(escapeControls(data), '\n')
	case formatYAML:
		data, err = yaml.Marshal(result)
	default:
		var text bytes.Buffer
		asText(&text)
		data = text.Bytes()
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// escapeControls covers DEL and the C1 codes, which JSON lets stand and a terminal may obey.
func escapeControls(encoded []byte) (escaped []byte) {
	for _, r := range string(encoded) {
		if r >= unicode.MaxASCII && unicode.IsControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// printManifests writes objects for kubectl to apply: as a List in JSON, and otherwise as YAML documents.
func (f format) printManifests(w io.Writer, manifests []*unstructured.Unstructured) error {
	if f == formatJSON {
		return f.print(w, struct {
			metav1.TypeMeta
			Items []*unstructured.Unstructured `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, manifests}, nil)
	}
	for i, manifest := range manifests {
		if i > 0 {
			fmt.Fprintln(w, "---")
		}
		if err := formatYAML.print(w, manifest, nil); err != nil {
			return err
		}
	}
	return nil
}

// printTable aligns rows of cells, which must not hold tabs.
func printTable(w io.Writer, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// printable keeps text from a file or a cluster from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		indented := strings.TrimLeft(lines[i], "\t")
		lines[i] = strings.TrimSuffix(lines[i], indented) + printable(indented)
	}
	return strings.Join(lines, "\n")
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
