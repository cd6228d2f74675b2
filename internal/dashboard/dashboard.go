// Package dashboard serves a read-only view of a cluster to a browser on the same
// machine. Pages are rendered here, so that html/template keeps a cluster's text
// from becoming markup; a small script only asks for a page again and merges it in.
package dashboard

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"stowage.dev/stowage/internal/serving"
)

//go:embed templates static
var files embed.FS

// Options say what a dashboard shows, and to whom.
type Options struct {
	Config *rest.Config
	// Name is the cluster's, for the heading.
	Name string
	// Namespace is for pasted manifests that name none.
	Namespace string
	// Flags lead a suggested command to the cluster.
	Flags []string
	// Token is random if empty.
	Token string
}

// Server is a dashboard. It asks nothing of the cluster until [Server.Connect] or its first page.
type Server struct {
	Options
	source    *source
	explainer *explainer
	pages     *renderer
	// planning holds a place for each plan that is being made.
	planning chan struct{}
}

// New returns a dashboard that watches its cluster until ctx ends.
func New(ctx context.Context, options Options) *Server {
	if options.Token == "" {
		options.Token = rand.Text()
	}
	return &Server{
		Options: options, source: newSource(ctx, options.Config), explainer: newExplainer(ctx),
		pages: newRenderer(links{options.Token}), planning: make(chan struct{}, 1),
	}
}

// Connect returns once the cluster has been read, or has failed to answer.
func (s *Server) Connect(ctx context.Context) error {
	if err := s.source.awaitFirstTry(ctx); err != nil {
		return err
	}
	if _, lost := s.source.present(); lost != nil {
		return lost.Cause
	}
	return nil
}

// ErrNotLoopback is for an address that other machines could reach.
var ErrNotLoopback = errors.New("the dashboard acts with your credentials, so it listens only on loopback, such as 127.0.0.1:8000; from another machine, use `ssh -L`")

// Listen opens an address on loopback. Port 0 is any.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if local, _ := serving.IsLoopback(address); !local {
		return nil, ErrNotLoopback
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// URL is what to open in a browser.
func URL(address, token string) string {
	return fmt.Sprintf("http://%s%s", address, links{token}.to("/"))
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	// A tunnel may be slow with a large form.
	const readPatience = 30 * time.Second
	return serving.Server{Handler: s.handler(), ReadPatience: readPatience, AnswerPatience: readPatience + longestPlan}.Serve(ctx, listener)
}

// handler returns the routes behind their guard.
func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", show(s, capacityTab, "capacity", capacityOf))
	mux.Handle("GET /pods/{namespace}/{name}", show(s, tab{Title: "Pod"}, "pod", podOf))
	mux.Handle("GET /waiting", show(s, waitingTab, "waiting", s.waitingOf))
	mux.Handle("GET /rollouts", show(s, rolloutsTab, "rollouts", s.rolloutsOf))
	mux.Handle("GET /groups", show(s, groupsTab, "groups", groupsOf))
	mux.Handle("GET /quotas", show(s, quotasTab, "quotas", quotasOf))
	mux.Handle("GET /what-if", show(s, whatIfTab, "whatif", s.emptyWhatIf))
	mux.Handle("POST /what-if", http.MaxBytesHandler(show(s, whatIfTab, "whatif", s.whatIf), maxFormBytes))
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /static/widths.css", serveWidths)
	return guard(s.Token, mux)
}
