package policy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"stowage.dev/stowage/internal/scheduler/policy"
)

func TestAPolicyBeyondTheLimitsIsKnownAndRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"a: " + strings.Repeat("x", 1<<20):                                                 "is over 1 MiB",
		"a: " + strings.Repeat("[", 32) + strings.Repeat("]", 32):                          "more than 32 deep",
		"predicates: [" + strings.Repeat("{}, ", 1001) + "]":                               "more than 1000 items",
		"a: &a " + strings.Repeat("x", 5e5) + "\nb: [" + strings.Repeat("*a, ", 900) + "]": "over 1 MiB with its aliases expanded",
	} {
		text := []byte("kind: Policy\n" + fields)
		if _, _, err := policy.Translate(text); !policy.Recognize(text) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", fields, err, want)
		}
	}
}

func TestAPolicyAsWindowsSavesIt(t *testing.T) {
	const clean = "{\r\n\t\"extenders\": [{\"urlPrefix\": \"https:\\/\\/gpu.example\"}]\r\n}"
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		text, _ := saved.NewEncoder().String(clean)
		if diff := cmp.Diff(load(t, clean).Extenders, load(t, text).Extenders); diff != "" {
			t.Errorf("in %v (-want +got):\n%s", saved, diff)
		}
	}
}

// What is translated is a configuration that kube-scheduler loads.
func FuzzTranslate(f *testing.F) {
	f.Add(`{"kind": "Policy", "predicates": [{"name": "A", "argument": {"labelsPresence": {"labels": ["ssd"]}}}], "hardPodAffinitySymmetricWeight": 3}`)
	f.Add("priorities: [&a {name: MostRequestedPriority, weight: 2}, *a]\nextenders: [{urlPrefix: 'http://gpu.example', httpTimeout: 30}]")
	f.Add("---\n---\nkind: [Policy]")
	f.Fuzz(func(t *testing.T, text string) {
		policy.Recognize([]byte(text))
		if _, _, err := policy.Translate([]byte(text)); err == nil {
			load(t, text)
		}
	})
}
