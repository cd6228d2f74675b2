package input

import (
	"encoding/csv"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var fuzzed = map[string]func(io.Reader) error{
	"nodes":        func(r io.Reader) error { _, _, err := ReadFleet(Stdin, r); return err },
	"pods":         func(r io.Reader) error { _, err := ReadWorkload(Stdin, r, nil); return err },
	"trace":        func(r io.Reader) error { _, _, err := ReadTrace(Stdin, r); return err },
	"manifests":    func(r io.Reader) error { _, err := ReadManifests([]string{Stdin}, r, "a"); return err },
	"installation": func(r io.Reader) error { _, _, err := ReadInstallation(Stdin, r); return err },
	"import":       func(r io.Reader) error { _, err := ReadForeign([]string{Stdin}, r); return err },
}

// seeds has a file of each format. It leaves out examples with many pods, which would only be slow.
func seeds(t testing.TB) []string {
	texts := []string{podCSV, exportedNodes, caasPools, `{"kind": "Policy", "priorities": [{"name": "MostRequestedPriority", "weight": 5}]}`}
	for _, name := range []string{"trace.csv", "autoscaling-nodes.yaml", "pools.yaml", "rollout.yaml", "installation.yaml", "gpuquota-configmap.yaml", "cpu-pooler.yaml", "bcs-deployment.json"} {
		text, err := os.ReadFile(filepath.Join("../../examples", name))
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

// Every reader gives a result, or a fault on a line that the text has or just after it.
func checkReaders(t interface{ Fatalf(string, ...any) }, text string) {
	lines := 1 + len(regexp.MustCompile(`[\n\r\x{85}\x{2028}\x{2029}]`).FindAllString(text, -1))
	for name, read := range fuzzed {
		err := read(strings.NewReader(text))
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.File != stdinName || fault.Line < 1 || fault.Line > lines+2) {
			t.Fatalf("%s: an error that does not say where: %v", name, err)
		}
	}
}

func FuzzReaders(f *testing.F) {
	for _, text := range seeds(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkReaders(t, text) })
}

// This stands in for fuzzing, which has to compile Kubernetes again.
func TestReadersWithstandDamagedFiles(t *testing.T) {
	texts, pieces := seeds(t), regexp.MustCompile(`[\w./-]+|\s+|.`)
	damage := []string{
		"", "0", "-1", "2000000000", "0-2000000000", "1e999999999", "12.000", ".nan", "null", "yes", "[]", "{}", "[[a]]", "{a: b}",
		"&a ", "*a", "<<", "\n", "\n---\n", "\t", ",", ":", `"`, "'", "!!binary ", "!!map ", "kind", "items", "List", "\xff",
	}
	rapid.Check(t, func(t *rapid.T) {
		parts := pieces.FindAllString(rapid.SampledFrom(texts).Draw(t, "text"), -1)
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			// Rapid favours small numbers, and so the head of a file.
			parts[rapid.Uint32().Draw(t, "at")*2654435761%uint32(len(parts))] = rapid.SampledFrom(damage).Draw(t, "with")
		}
		checkReaders(t, strings.Join(parts, ""))
	})
}

// Whatever a CSV writer puts into cells comes back, with any separator.
func FuzzTable(f *testing.F) {
	f.Add("a", `say "b", or; c`)
	f.Add("two\nlines", "\t|")
	f.Fuzz(func(t *testing.T, name, model string) {
		want := []string{strings.TrimSpace(name), strings.TrimSpace(model)}
		if want[0] == "" || columnName(name) == "name" || !utf8.ValidString(name) || !utf8.ValidString(model) || strings.Contains(name+model, "\r") ||
			strings.Contains(strings.ToLower(name+model), "model") {
			t.Skip()
		}
		for _, separator := range ",;\t|" {
			var text strings.Builder
			writer := csv.NewWriter(&text)
			writer.Comma = separator
			if err := writer.WriteAll([][]string{{"Model", "Name"}, {model, name}}); err != nil {
				t.Fatal(err)
			}
			var got []string
			err := layout{required: []string{"name", "model"}, maxRows: 1}.eachRow(file{text: []byte(text.String())}, func(r *row) error {
				got = append(got, r.cell("name"), r.cell("model"))
				return r.err
			})
			if err != nil || !slices.Equal(want, got) {
				t.Errorf("%q is read as %q, %v", text.String(), got, err)
			}
		}
	})
}

// Plain digits are always taken, and whatever is taken has the value that exact arithmetic gives it.
func FuzzAmount(f *testing.F) {
	for _, cell := range []string{"12000", "12000.0", "12000,00", "1.2E+04", "12.000", "0012", "nan", "-1", "1000001"} {
		f.Add(cell)
	}
	const most = 1_000_000
	vastExponent := regexp.MustCompile(`[eE][+-]?\d{4}`) // exact arithmetic would not finish
	f.Fuzz(func(t *testing.T, cell string) {
		if len(cell) > 15 || vastExponent.MatchString(cell) || isNone(strings.TrimSpace(cell)) {
			t.Skip()
		}
		r := &row{cells: []string{cell}, columns: &columns{index: map[string]int{"n": 0}}}
		got := r.optionalAmount("n", most)
		exact, isNumber := new(big.Rat).SetString(strings.Replace(strings.TrimSpace(cell), ",", ".", 1))
		if r.err == nil && (!isNumber || exact.Cmp(big.NewRat(got, 1)) != 0 || got < 0 || got > most) {
			t.Errorf("%q is read as %d", cell, got)
		} else if r.err != nil && strings.Trim(cell, "0123456789") == "" && exact.Cmp(big.NewRat(most, 1)) <= 0 {
			t.Errorf("%q is refused: %v", cell, r.err)
		}
	})
}
