package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

type endless byte

func (e endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(e)
	}
	return len(into), nil
}

func TestReadStopsAtItsLimit(t *testing.T) {
	if text, err := Read(strings.NewReader(strings.Repeat("y", 1<<20)), 1); err != nil || len(text) != 1<<20 {
		t.Errorf("at the limit: got %d bytes, %v", len(text), err)
	}
	for stream, want := range map[endless]string{'y': "the file is over 1 MiB", 0: "line 1: this is not a text file"} {
		if _, err := Read(stream, 1); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("endless %q: got %v, want %q", stream, err, want)
		}
	}
}

func TestAMissingFileIsNamedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	if _, err := ReadConfig(path); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestReadDocumentTakesOne(t *testing.T) {
	for text, want := range map[string]string{
		"---\na: 1\n---\n": "<nil>",
		"a: 1\n---\nb: 2":  "line 3: only the first document",
		"&a [*a]":          "line 1: the alias contains itself",
	} {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadDocument(path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestReadDocumentTakesAMountedConfigMap(t *testing.T) {
	folder := t.TempDir()
	want := func(what string) {
		t.Helper()
		if text, err := ReadDocument(folder); !strings.Contains(fmt.Sprint(string(text), err), what) {
			t.Errorf("got %q, %v; want %s", text, err, what)
		}
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	want("the folder has 0 files")
	must(os.Mkdir(filepath.Join(folder, "..data"), 0o700),
		os.WriteFile(filepath.Join(folder, "..data", "config"), []byte("a: 1"), 0o600),
		os.WriteFile(filepath.Join(folder, ".DS_Store"), nil, 0o600),
		os.Symlink("..data/config", filepath.Join(folder, "config")))
	want("a: 1")
	must(os.WriteFile(filepath.Join(folder, "other"), nil, 0o600))
	want(folder + ": the folder has 2 files; give the path of one")
}

func TestStandardInputCanBeReadAgain(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = reader
	_, err = writer.WriteString(mark + "a: 1\r\n")
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if text, err := ReadDocument(Stdin); string(text) != "a: 1\n" || err != nil {
			t.Errorf("got %q, %v", text, err)
		}
	}
}

// Any text comes back as it was, in whichever way it is saved.
func FuzzRead(f *testing.F) {
	f.Add("a,b\n\nZürich,😀\n")
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r"+mark) || len(text) > 1<<18 {
			t.Skip()
		}
		for _, lineEnd := range []string{"\n", "\r\n", "\r", "\n" + mark} {
			saved := strings.ReplaceAll(text, "\n", lineEnd)
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(mark + saved)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(mark + saved)
			for _, file := range []string{saved, mark + saved, little, big} {
				if got, err := Read(strings.NewReader(file), 2); err != nil || string(got) != text {
					t.Fatalf("%q is read as %q, %v", file, got, err)
				}
			}
		}
	})
}

func rootsOf(text string) (roots []*yaml.Node, _ error) {
	for root, err := range Documents([]byte(text)) {
		if err != nil {
			return roots, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func TestDocumentsKeepTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\n---\n\nb: 2":                   "!!map:1 !!null:3 !!map:5",
		"{\"a\": 1}\n\n{\"b\":\n2}\n[\n]":          "!!map:1 !!map:3 !!seq:5",
		"{\"a\": 1}\n---\n{b: 2}":                  "!!map:1 !!map:3",
		"\t{\"\\ud83d\\ude00\": \"\\/\"}":          "!!map:1",
		"# nothing\n":                              "",
		strings.Repeat("- ", maxDepth) + "deepest": "!!seq:1",
	} {
		roots, err := rootsOf(text)
		var got []string
		for _, root := range roots {
			got = append(got, fmt.Sprintf("%s:%d", root.Tag, root.Line))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestDocumentsAreRefusedByLineAndCause(t *testing.T) {
	doubling, keys := "x0: &x0 [a, a]\n", &strings.Builder{}
	for i := range 40 {
		doubling += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
	}
	for i := range maxKeys + 1 {
		fmt.Fprintf(keys, "k%d: v\n", i)
	}
	long := "a: &a " + strings.Repeat("x", 1<<20) + "\n"
	for name, c := range map[string]struct {
		text  string
		line  int
		words string
	}{
		"aliases that double":          {doubling, 22, "aliases stand for more than 16 MiB"},
		"aliases of one long string":   {long + "b: [" + strings.Repeat("*a,", 20) + "]", 2, "aliases stand for"},
		"aliases across documents":     {long + strings.Repeat("--- [*a]\n", 20), 17, "aliases stand for"},
		"an alias of itself":           {"a:\n  b: &b {c: *b}", 2, "contains itself"},
		"deep YAML":                    {strings.Repeat("- ", maxDepth+1) + "a", 1, "nested more than 100 deep"},
		"deep JSON":                    {strings.Repeat("[\n", 200) + strings.Repeat("]", 200), 101, "nested more than 100 deep"},
		"brackets without end":         {strings.Repeat("[", 1<<20), 1, "max depth"},
		"many keys":                    {keys.String(), 1, "more than 20000 keys"},
		"one key many times":           {strings.Repeat("a: b\n", 10_000), 1, "repeats its keys"},
		"Latin-1":                      {"a: b\nc: Z\xfcrich", 2, "not in UTF-8"},
		"a later JSON value cut short": {"{}\n{}\n{\"a\": ", 3, "not valid JSON: it ends too early"},
		"a tab":                        {"a:\n\tb: c", 2, "indent with spaces"},
		"a no-break space":             {"a: b\nc:\u00a0d\ne: f", 2, "no-break space"},
		"a code fence":                 {"```yaml\na: b\n```", 1, "code fence"},
		"a comment in JSON":            {"// mine\n{\n\"a\": 1}", 3, "remove the comment"},
		"colours":                      {"a: b\n\x1b[33mc\x1b[0m: d", 2, "colour codes"},
	} {
		_, err := rootsOf(c.text)
		if fault, ok := errors.AsType[*Fault](err); !ok || fault.Line != c.line || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s: got %v, want line %d and %q", name, err, c.line, c.words)
		}
	}
}

// expandedSize gives up beyond its room, so that it ends whatever it is given.
func expandedSize(node *yaml.Node, room int) int {
	if node.Alias != nil {
		node = node.Alias
	}
	size := len(node.Value) + 1
	for i := 0; i < len(node.Content) && size <= room; i++ {
		size += expandedSize(node.Content[i], room-size)
	}
	return size
}

// What is let through is within the limits, and what is not has a line.
func FuzzDocuments(f *testing.F) {
	f.Add("a: &a [1, {b: c}]\nd: {<<: {e: *a}}\n---\n- *a")
	f.Add("{\"a\": [1.5, null]}\n{")
	f.Add("&a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		roots, err := rootsOf(text)
		if fault, ok := errors.AsType[*Fault](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("an error without a line: %v", err)
		}
		room := maxAliasMiB<<20 + 4*len(text) + 4
		for _, root := range roots {
			if room -= expandedSize(root, room); room < 0 {
				t.Fatal("the documents expand beyond the limit")
			}
		}
	})
}

// JSON means what it means to the standard library.
func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, true, null, "yes", "1", "\ud83d\ude00\/"], "<<": {}, "": []}`)
	f.Add("[\n\t{}\n]")
	f.Fuzz(func(t *testing.T, text string) {
		var want, got any
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &want) != nil || !isJSON([]byte(text)) || strings.Count(text, "[")+strings.Count(text, ":") >= maxDepth {
			t.Skip()
		}
		roots, err := rootsOf(text)
		if err != nil || len(roots) != 1 {
			t.Fatalf("got %d roots, %v", len(roots), err)
		}
		if err := roots[0].Decode(&got); err != nil && strings.Contains(err.Error(), "already defined") {
			t.Skip()
		} else if err != nil {
			t.Fatal(err)
		}
		// YAML has integers where JSON has only floats.
		data, err := json.Marshal(got)
		if err := errors.Join(err, json.NewDecoder(bytes.NewReader(data)).Decode(&got)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
