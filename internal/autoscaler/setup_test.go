package autoscaler

import (
	"testing"
	"time"
)

func TestABatchEndsAfterAPauseOrWhenItIsTooOld(t *testing.T) {
	var b batch
	now := time.Now()
	if open := b.close(now); open != 0 {
		t.Errorf("an empty batch stays open for %s", open)
	}
	for _, want := range []time.Duration{250, 250, 250, 250, 200, 0, 250} {
		b.add(now)
		if open := b.close(now); open != want*time.Millisecond {
			t.Errorf("it stays open for %s, want %d ms", open, want)
		}
		now = now.Add(200 * time.Millisecond)
	}
}
