package bounded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeyaml "sigs.k8s.io/yaml"
)

var small = Limits{MiB: 1, Depth: 3, Items: 4}

func wantExcess(t *testing.T, text string, err error, want string) {
	t.Helper()
	if _, is := errors.AsType[Excess](err); is != (want != "") || err != nil && err.Error() != want {
		t.Errorf("%.60q: got %v, want %q", text, err, want)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestReadStopsAtTheLimit(t *testing.T) {
	_, err := small.Read(endless{})
	wantExcess(t, "endless", err, "is over 1 MiB")
	full := strings.Repeat("a", 1<<20)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(full)
	for _, text := range []string{full, wide} {
		_, err = small.Read(strings.NewReader(text))
		wantExcess(t, text, err, "")
	}
}

func TestReadReportsABrokenReader(t *testing.T) {
	for _, start := range []string{"", "{", "{}, and more"} {
		if _, err := small.Read(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe))); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("after %q: got %v", start, err)
		}
	}
}

func FuzzReadGivesTheSameInEveryEncoding(f *testing.F) {
	f.Add(`{"name": "café 中 😀"}`)
	f.Add("a: 1\r\n")
	f.Add("1")
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || text[0] >= utf8.RuneSelf || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			t.Skip()
		}
		for _, saved := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
			unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			encoded, _ := saved.NewEncoder().String(text)
			got, err := Limits{MiB: 64}.Read(iotest.OneByteReader(strings.NewReader(encoded)))
			if err != nil || string(got) != text {
				t.Errorf("in %v, %q reads as %q, %v", saved, text, got, err)
			}
		}
	})
}

func TestJSONAndYAMLHaveTheSameLimits(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": [[1, 2], []]}`:                    "",
		`{"a":1, "b":2, "c":3, "d":4, "e":5}`:    "",
		`["[[[[", "\"[[[[", "\\", ",,,,"]`:       "",
		`{"a": [[{}]]}`:                          "is nested more than 3 deep",
		`["\\", [[[]]]]`:                         "is nested more than 3 deep",
		`{"a": [null, {}], "b": [1, "2", true]}`: "has more than 4 items in its lists",
		"[]" + strings.Repeat(" ", 1<<20):        "is over 1 MiB",
	} {
		wantExcess(t, text, small.JSON([]byte(text)), want)
		_, err := small.YAML([]byte(text))
		wantExcess(t, text, err, want)
	}
}

func TestAliasesCountAsWhatTheyStandFor(t *testing.T) {
	laughs := "a0: &a0 {a: x, b: x}\n"
	for i := range 25 {
		laughs += fmt.Sprintf("a%d: &a%[1]d {a: *a%d, b: *a%[2]d}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: &a [1, 2, 3]\nb: *a": "",
		"&a [*a]":                "is nested more than 32 deep with its aliases expanded",
		laughs:                   "is over 1 MiB with its aliases expanded",
		"!!null {a: &a {b: *a}}": "is nested more than 32 deep with its aliases expanded",
		"a: &a [" + strings.Repeat("1,", 60) + "]\nb: *a":    "has more than 100 items in its lists with its aliases expanded",
		"a: &a " + strings.Repeat("x", 6e5) + "\n---\nb: *a": "is over 1 MiB with its aliases expanded",
	} {
		_, err := Limits{MiB: 1, Depth: 32, Items: 100}.YAML([]byte(text))
		wantExcess(t, text, err, want)
	}
}

// extentOf measures a decoded value.
func extentOf(value any) (depth, items int) {
	var children []any
	switch value := value.(type) {
	case []any:
		children, items = value, len(value)
	case map[string]any:
		for _, child := range value {
			children = append(children, child)
		}
	default:
		return 0, 0
	}
	for _, child := range children {
		below, more := extentOf(child)
		depth, items = max(depth, below), items+more
	}
	return depth + 1, items
}

func FuzzJSONMeasuresWhatIsDecoded(f *testing.F) {
	f.Add([]byte(`{"a": [1, "]\"", {"b": [[], null]}], "c": -1e3}`))
	f.Add([]byte(`]}["\`))
	f.Fuzz(func(t *testing.T, data []byte) {
		passes, value := small.JSON(data) == nil, any(nil)
		if json.Unmarshal(data, &value) != nil {
			return
		}
		depth, items := extentOf(value)
		if passes && (depth > small.Depth || items > small.Items) {
			t.Errorf("it passes, %d deep and with %d items", depth, items)
		}
		// Without repeated keys the measure is exact.
		again, _ := json.Marshal(value)
		if (Limits{64, depth, items}).JSON(again) != nil || (Limits{64, depth - 1, items}).JSON(again) == nil || (Limits{64, depth, items - 1}).JSON(again) == nil {
			t.Errorf("%s is not measured as %d deep and with %d items", again, depth, items)
		}
	})
}

func FuzzYAMLThatPassesExpandsWithinTheLimits(f *testing.F) {
	f.Add([]byte("a: &a [1, [2]]\nb: {<<: &m {c: d}, e: *m}\n---\n"))
	f.Add([]byte("- &a [x]\n- [*a, *a]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var value any
		if _, err := small.YAML(text); err != nil || kubeyaml.Unmarshal(text, &value) != nil {
			return
		}
		if depth, items := extentOf(value); depth > small.Depth || items > small.Items {
			t.Errorf("it passes, %d deep and with %d items", depth, items)
		}
	})
}

type order struct {
	Note   string            `json:"note"`
	Amount resource.Quantity `json:"amount"`
}

func TestUnwieldyQuantitiesAreRefused(t *testing.T) {
	for _, amount := range []string{
		`"1e-999999999"`, `1e-999999999`, `"1E+999999999"`, "\" \u00a0.1e-999999999 \"", `"1` + strings.Repeat("0", 1e6) + `Mi"`,
	} {
		if err := Unmarshal([]byte(`{"amount":`+amount+`}`), &order{}, json.Unmarshal); !errors.Is(err, resource.ErrFormatWrong) || !strings.Contains(err.Error(), "3 digits") {
			t.Errorf("%.40s: got %v", amount, err)
		}
	}
}

// Whatever the note says stays as it is, and whatever amount is let through is soon computed with.
func FuzzUnmarshal(f *testing.F) {
	f.Add("1e-999999999", "1.5e3")
	f.Add(`"12e4567"`, "500m")
	f.Add(strings.Repeat("0", 100), "1e999")
	f.Fuzz(func(t *testing.T, note, amount string) {
		quoted, _ := json.Marshal(note)
		var got order
		if err := Unmarshal(fmt.Appendf(nil, `{"note":%s,"amount":"1"}`, quoted), &got, json.Unmarshal); err != nil || got.Note != note && utf8.ValidString(note) {
			t.Errorf("the note %q becomes %q, %v", note, got.Note, err)
		}
		err := Unmarshal([]byte(`{"amount":"`+amount+`"}`), &got, json.Unmarshal)
		if scale := got.Amount.AsDec().Scale(); err == nil && max(scale, -scale) > 2000 {
			t.Errorf("%q passes, with the scale %d", amount, scale)
		}
		if len(amount) <= maxQuantityBytes && !strings.ContainsAny(amount, "eE") {
			if _, cause := resource.ParseQuantity(amount); cause == nil && err != nil {
				t.Errorf("%q is refused: %v", amount, err)
			}
		}
	})
}
