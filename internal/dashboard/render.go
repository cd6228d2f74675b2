package dashboard

import (
	"bytes"
	"fmt"
	"html/template"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/words"
)

// links makes URLs that pass the guard.
type links struct{ token string }

// to takes the query as names and values in turn, and leaves out empty values.
func (l links) to(page string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return l.with(page, query)
}

func (l links) with(page string, query url.Values) string {
	query.Set(tokenParameter, l.token)
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String()
}

func (l links) toPod(pod occupancy.PodName) string {
	return l.to(path.Join("/pods", pod.Namespace, pod.Name))
}

// renderer has each view's template, joined with the frame.
type renderer struct {
	links
	templates map[string]*template.Template
}

// newRenderer cannot fail but for a broken build.
func newRenderer(l links) *renderer {
	shared := template.Must(template.New("frame.html").Funcs(template.FuncMap{
		"link": l.to, "podLink": l.toPod, "token": func() string { return l.token },
		"count": words.Count, "number": decimal, "cards": cards, "money": money, "price": words.Money,
		"mib": placement.FormatMiB, "gibibytes": words.Gibibytes,
	}).ParseFS(files, "templates/frame.html", "templates/parts.html"))
	views, err := fs.Glob(files, "templates/views/*.html")
	utilruntime.Must(err)
	r := &renderer{l, map[string]*template.Template{}}
	for _, file := range views {
		r.templates[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, file))
	}
	return r
}

func (r *renderer) write(w http.ResponseWriter, status int, name string, page any) {
	var html bytes.Buffer
	if err := r.templates[name].Execute(&html, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // the browser has gone
}

// serveWidths gives bars their lengths as classes, since the content policy forbids inline styles.
func serveWidths(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/css; charset=utf-8")
	for percent := range 101 {
		fmt.Fprintf(w, ".w%d { --width: %[1]d%% }\n", percent)
	}
}

var english = message.NewPrinter(language.English)

func decimal(n int) string { return english.Sprint(number.Decimal(n)) }

// cards takes hundredths of a card, and drops the decimals that a large amount does not need.
func cards(percent int64) string {
	decimals := 2
	if percent >= 100*placement.WholeCard {
		decimals = 0
	}
	return english.Sprint(number.Decimal(float64(percent)/placement.WholeCard, number.MaxFractionDigits(decimals)))
}

func money(amount float64) string { return english.Sprint(number.Decimal(amount, number.Scale(2))) }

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
