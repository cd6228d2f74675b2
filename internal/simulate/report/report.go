// Package report writes the result of a simulation as one HTML page that runs
// no script and refers to nothing outside itself.
package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed report.css
	styleSheet string
)

// Source says what a page was made from. The names are shown as they are given.
type Source struct {
	Nodes, Pods string
	// Version is Stowage's.
	Version string
}

// frame is what every page has.
type frame struct {
	Source
	Title    string
	Headline []figure
}

// Style is the only style sheet that the page's policy allows.
func (frame) Style() template.CSS { return template.CSS(styleSheet) }

// StyleHash names it in that policy.
func (frame) StyleHash() string {
	sum := sha256.Sum256([]byte(styleSheet))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// figure is a large number at the top of a page.
type figure struct {
	// Series, if set, is the line that the figure belongs to.
	Series            string
	Name, Value, Unit string
	Details           []string
}

func render[Page packingPage | replayPage](w io.Writer, file string, page Page) error {
	t, err := template.New("frame.html").Funcs(template.FuncMap{"count": count}).
		ParseFS(templates, "templates/frame.html", "templates/parts.html", "templates/"+file)
	if err != nil {
		return err
	}
	return t.Execute(w, page)
}
