package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/plan"
)

const (
	maxFormBytes = 4 << 20
	longestPlan  = time.Minute
	seatsShown   = 12
)

const exampleManifest = `apiVersion: apps/v1
kind: Deployment
metadata: {name: transcribe}
spec:
  replicas: 6
  selector: {matchLabels: {app: transcribe}}
  template:
    metadata: {labels: {app: transcribe}}
    spec:
      containers:
      - name: app
        image: transcribe
        resources:
          requests: {cpu: 2, memory: 4Gi}
          limits: {stowage.dev/gpu-percent: 40}
`

type whatIf struct {
	Manifest, Namespace string
	Plan                *plan.Plan
	Notes               []string
	// Fault is shown beside the manifest, so that this is not lost.
	Fault error
}

func (s *Server) emptyWhatIf(*visit) (*whatIf, error) {
	return &whatIf{Manifest: exampleManifest, Namespace: s.Namespace}, nil
}

func (s *Server) whatIf(v *visit) (*whatIf, error) {
	w := &whatIf{Namespace: s.Namespace}
	if w.Fault = v.ParseForm(); w.Fault == nil {
		w.Manifest = v.PostForm.Get("manifest")
		w.Fault = s.plan(v, w)
	}
	if _, large := errors.AsType[*http.MaxBytesError](w.Fault); large {
		w.Fault = fmt.Errorf("the form is over %d MiB; give so much to `stowage plan -f`", maxFormBytes>>20)
	} else if errors.Is(w.Fault, context.DeadlineExceeded) {
		w.Fault = fmt.Errorf("there is no answer after %s; `stowage plan -f` has no such limit", longestPlan)
	} else if bad, ok := errors.AsType[*input.Error](w.Fault); ok {
		w.Fault = fmt.Errorf("line %d: %s", max(1, bad.Line), bad.Cause)
	}
	return w, nil
}

// plan makes one at a time, since each may copy a large cluster.
func (s *Server) plan(v *visit, w *whatIf) error {
	ctx, cancel := context.WithTimeout(v.Context(), longestPlan)
	defer cancel()
	select {
	case s.planning <- struct{}{}:
		defer func() { <-s.planning }()
	case <-ctx.Done():
		return ctx.Err()
	}
	manifests, err := input.ReadManifests([]string{input.Stdin}, strings.NewReader(w.Manifest), s.Namespace)
	if err != nil {
		return err
	}
	cluster, err := plan.Read(ctx, v.mirror)
	if err != nil {
		return err
	}
	if w.Plan, err = plan.Make(ctx, cluster, manifests); err == nil {
		w.Notes = append(manifests.Notes.Lines(), w.Plan.Notes...)
	}
	return err
}

// Seats returns the first few.
func (*whatIf) Seats(of plan.Workload) []plan.Seat { return of.Seats[:min(len(of.Seats), seatsShown)] }
