package placement

import (
	"math"
	"testing"
)

func TestMemoryIsRoundedAgainstThePod(t *testing.T) {
	for bytes, want := range map[int64][2]string{
		0:             {"0Mi", "0Mi"},
		1:             {"1Mi", "0Mi"},
		1 << 30:       {"1Gi", "1Gi"},
		1<<30 + 1:     {"1025Mi", "1Gi"},
		math.MaxInt64: {"8589934592Gi", "8796093022207Mi"},
	} {
		if got := [2]string{FormatBytesUp(bytes), FormatBytesDown(bytes)}; got != want {
			t.Errorf("%d bytes are needed and had as %q, want %q", bytes, got, want)
		}
	}
}
