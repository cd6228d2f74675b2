package agent

import (
	"context"
	"fmt"
	"net/http"

	"stowage.dev/stowage/internal/serving"
)

// serve runs until ctx ends.
func serve(ctx context.Context, address string, handler http.Handler) error {
	if address == nowhere {
		return nil
	}
	return serving.Server{Handler: handler}.Run(ctx, address)
}

// health leaves the cards out: restarting the agent would cure no driver, and would stop CPU pinning.
func (a *agent) health() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch current := a.settings.get(); {
		case current == nil:
			http.Error(w, "waiting for the API server", http.StatusServiceUnavailable)
		case current.optedIn() && !a.plugin.Status().Connected:
			http.Error(w, "not connected to the container runtime", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}
