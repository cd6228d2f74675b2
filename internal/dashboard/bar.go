package dashboard

import (
	"fmt"
	"math"
	"net/http"
)

// segment is a part of a bar. Kind is its class.
type segment struct {
	Kind string
	// ID keeps the keyboard's focus with a pod when its neighbours change.
	ID           string
	Width        int
	Label, Title string
	Link         string
	// Echo is for a link that another segment repeats, and that the keyboard need not stop at.
	Echo bool
}

// bar lays amounts end to end. It rounds their edges and not their lengths, so that a full bar is full.
type bar struct {
	Segments   []segment
	total, sum int64
	edge       int
}

func newBar(total int64) *bar { return &bar{total: max(1, total)} }

// add shows even the smallest amount.
func (b *bar) add(amount int64, s segment) *bar {
	if amount > 0 {
		b.sum += amount
		s.Width = max(1, min(100, int(math.Round(100*float64(b.sum)/float64(b.total))))-b.edge)
		b.Segments, b.edge = append(b.Segments, s), b.edge+s.Width
	}
	return b
}

// serveWidths gives bars their lengths as classes, since the content policy forbids inline styles.
func serveWidths(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/css; charset=utf-8")
	for percent := range 101 {
		fmt.Fprintf(w, ".w%d { --width: %[1]d%% }\n", percent)
	}
}
