package words

import (
	"strings"
	"testing"
)

func TestSome(t *testing.T) {
	for items, want := range map[string]string{"": "", "a b": "a, b", "a b c": "a, b, c", "a b c d": "a, b and 2 more"} {
		if got := Some(strings.Fields(items), 2); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
