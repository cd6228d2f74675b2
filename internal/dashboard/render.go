package dashboard

import (
	"bytes"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/words"
)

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
