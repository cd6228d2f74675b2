package input_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/internal/input"
)

// trait is something that a sample or its reader has, and that a variant may need.
type trait int

const (
	table trait = 1 << iota
	ini
	data      // YAML or JSON
	documents // may have more than one
	several   // has more than one
	lists     // may be a bare list of them
	objects   // of Kubernetes
	numbers
	nones // that YAML has as null
	piped
	found // in a folder
)

// variant is one way to save a sample. It returns the path to read.
type variant struct {
	needs trait
	save  func(*testing.T, sample) string
}

var variants = map[string]variant{
	"a byte-order mark":       edit(0, func(text string) string { return "\ufeff" + text }),
	"PowerShell's UTF-16":     edit(0, func(text string) string { return utf16(unicode.LittleEndian, strings.ReplaceAll(text, "\n", "\r\n")) }),
	"big-endian UTF-16":       edit(0, func(text string) string { return utf16(unicode.BigEndian, text) }),
	"CRLF":                    replace(0, "\n", "\r\n"),
	"CR":                      replace(0, "\n", "\r"),
	"mixed line ends":         edit(0, func(text string) string { return strings.Replace(text, "\n", "\r", 1) }),
	"blank lines around":      edit(0, func(text string) string { return "\n  \n" + text + "\n\n" }),
	"standard input":          {piped, pipe},
	"a folder with clutter":   {found, func(t *testing.T, s sample) string { return saveAmongClutter(t, s.file, s.text) }},
	"semicolons":              replace(table, ",", ";"),
	"tabs":                    replace(table, ",", "\t"),
	"spaces around cells":     replace(table, ",", " , "),
	"empty rows":              replace(table, "\n", "\n,,,,\n\n"),
	"a trailing separator":    replace(table, "\n", ",\n"),
	"a title":                 edit(table, func(text string) string { return "#TYPE Export\nCPU milli, memory MiB, \"June\n\n" + text }),
	"a code fence":            edit(table, func(text string) string { return "```csv\n" + text + "```\n" }),
	"a header in other words": eachCell(headerInWords),
	"quotes around cells":     eachCell(func(_ int, cell string) string { return `"` + cell + `"` }),
	"columns in reverse":      eachRow(func(_ int, cells []string) []string { slices.Reverse(cells); return cells }),
	"extra columns":           replace(table, `(?m)^.+$`, ",$0,Z\xfcrich"),
	"12000.0 in a table":      replace(table, `,(\d+)\b`, ",$1.0"),
	"nan in a table":          eachCell(func(_ int, cell string) string { return cmp.Or(cell, "NaN") }),
	"tables that were joined": edit(table, func(text string) string { return strings.Join(splitTable(text), "\ufeff") }),
	"a folder of tables":      {table, func(t *testing.T, s sample) string { return saveEach(t, ".csv", splitTable(s.text)) }},
	"keys in another case":    edit(ini, strings.NewReplacer("Global", "global", "user-id=", "\tUser-ID = ").Replace),
	"other sections":          edit(ini, func(text string) string { return "; mine\n[BlockStorage]\nbs-version = v2\n" + text + "other = 1\n" }),
	"12000.0":                 replace(numbers, `(: \d+)([,}\n])`, "$1.0$2"),
	"nan":                     replace(nones, "null", "nan"),
	"PyYAML's nan":            replace(nones, "null", ".nan"),
	"empty text":              replace(nones, "null", `""`),
	"empty documents":         edit(documents, func(text string) string { return "# mine\n---\n---\n" + text + "\n---\n" }),
	"JSON values in a row":    reshape(data, func(all []any) string { return strings.Join(mapEach(all, asJSON), "\n") }),
	"a JSON array":            reshape(lists, func(all []any) string { return asJSON(all) }),
	"block YAML":              reshape(data, func(all []any) string { return "---\n" + strings.Join(mapEach(all, asYAML), "---\n") }),
	"a List":                  reshape(objects, func(all []any) string { return asJSON(listOf(all)) }),
	"kubectl's noise":         reshape(objects, func(all []any) string { return asYAML(listOf(mapEach(all, exported))) }),
	"a folder of documents":   {several, func(t *testing.T, s sample) string { return saveEach(t, ".yml", strings.Split(s.text, "---\n")) }},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func saveEach(t *testing.T, extension string, texts []string) string {
	dir := t.TempDir()
	for i, text := range texts {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, extension)), []byte(text), 0o600))
	}
	return dir
}

func saveAmongClutter(t *testing.T, name, text string) string {
	dir := filepath.Dir(save(t, name, text))
	for name, text := range map[string]string{"._" + name: "\x00\x05", "~$" + name: "\x00", "README.md": "# Ours", "empty.yaml": ""} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func pipe(t *testing.T, s sample) string {
	file, err := os.Open(save(t, "piped", s.text))
	must(t, err)
	stdin := os.Stdin
	os.Stdin = file
	t.Cleanup(func() {
		os.Stdin = stdin
		must(t, file.Close())
	})
	return input.Stdin
}

func edit(needs trait, change func(text string) string) variant {
	return variant{needs, func(t *testing.T, s sample) string {
		changed := change(s.text)
		if changed == s.text {
			t.Fatal("the variant does not differ from the sample")
		}
		return save(t, s.file, changed)
	}}
}

func replace(needs trait, pattern, with string) variant {
	return edit(needs, func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) })
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text) // every character has a code
	return encoded
}

func eachRow(change func(line int, cells []string) []string) variant {
	return edit(table, func(text string) (changed string) {
		for line, row := range strings.Fields(text) {
			changed += strings.Join(change(line, strings.Split(row, ",")), ",") + "\n"
		}
		return changed
	})
}

func eachCell(change func(line int, cell string) string) variant {
	return eachRow(func(line int, cells []string) []string {
		return mapEach(cells, func(cell string) string { return change(line, cell) })
	})
}

func headerInWords(line int, cell string) string {
	if line > 0 {
		return cell
	}
	return strings.ToUpper(strings.ReplaceAll(cell, "_", " "))
}

// splitTable returns a table for each row.
func splitTable(text string) []string {
	rows := strings.Fields(text)
	return mapEach(rows[1:], func(row string) string { return rows[0] + "\n" + row + "\n" })
}

func mapEach[From, To any](all []From, change func(From) To) (changed []To) {
	for _, one := range all {
		changed = append(changed, change(one))
	}
	return changed
}

// reshape writes a sample's documents anew.
func reshape(needs trait, write func(all []any) string) variant {
	return variant{needs, func(t *testing.T, s sample) string {
		return save(t, s.file, write(mapEach(strings.Split(s.text, "---\n"), func(text string) (document any) {
			must(t, yaml.Unmarshal([]byte(text), &document))
			return document
		})))
	}}
}

// asJSON has the tabs and escapes of PHP and Python.
func asJSON(document any) string {
	text, _ := json.MarshalIndent(document, "", "\t") // it came from JSON
	return strings.NewReplacer("/", `\/`, "😀", `\ud83d\ude00`).Replace(string(text))
}

func asYAML(document any) string {
	text, _ := yaml.Marshal(document) // it came from YAML
	return string(text)
}

func listOf(items []any) any {
	return map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"resourceVersion": ""}, "items": items}
}

func exported(document any) any {
	object := document.(map[string]any)
	for path, value := range map[string]any{
		"metadata uid":               "0e123456-7e89-4abc-8def-0123456789ab",
		"metadata resourceVersion":   "4711",
		"metadata generation":        int64(3),
		"metadata creationTimestamp": "2026-01-02T03:04:05Z",
		"metadata managedFields":     []any{map[string]any{"manager": "kubectl", "fieldsType": "FieldsV1", "fieldsV1": map[string]any{"f:spec": map[string]any{".": nil}}}},
		"metadata annotations " + corev1.LastAppliedConfigAnnotation: asJSON(document),
		"status ofALaterKubernetes":                                  true,
	} {
		if object["kind"] != "ConfigMap" || !strings.HasPrefix(path, "status") {
			_ = unstructured.SetNestedField(object, value, strings.Fields(path)...) // all on the way are maps
		}
	}
	return object
}
