package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

const (
	// firstWait is how long a page waits for the cluster to be read, before it says that it is being.
	firstWait = 750 * time.Millisecond
	// staleAfter renews a page for what no watch reports: ages, and a pod's events.
	staleAfter = 5 * time.Second
)

type tab struct {
	Title, Path string
	// Attention counts what needs it.
	Attention int
	Current   bool
}

var (
	capacityTab = tab{Title: "Capacity", Path: "/"}
	waitingTab  = tab{Title: "Waiting", Path: "/waiting"}
	rolloutsTab = tab{Title: "Rollouts", Path: "/rollouts"}
	groupsTab   = tab{Title: "Node groups", Path: "/groups"}
	quotasTab   = tab{Title: "Quotas", Path: "/quotas"}
	whatIfTab   = tab{Title: "What if", Path: "/what-if"}
)

// frame is what all pages have.
type frame struct {
	Title, Cluster string
	Tabs           []tab
	Outage         *outage
	// Version lets the script ask whether the page has changed.
	Version string
	// Fault stands in for the view. If there is neither, the cluster is being read.
	Fault error
}

type page[V any] struct {
	frame
	View *V
}

// visit is a request for a page, and the cluster as it is to be shown.
type visit struct {
	*http.Request
	*state
	links
	now time.Time
}

// since allows for a cluster whose clock is ahead.
func (v *visit) since(then time.Time) string { return duration.HumanDuration(max(0, v.now.Sub(then))) }

// notFound is an error for a page of something that is not there.
type notFound struct{ error }

// show serves a template with the view that build makes.
func show[V any](s *Server, current tab, template string, build func(*visit) (*V, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		briefly, cancel := context.WithTimeout(r.Context(), firstWait)
		_ = s.source.awaitFirstTry(briefly) // the page says how far it has come
		cancel()

		v := &visit{Request: r, links: s.pages.links, now: time.Now()}
		p := page[V]{frame: frame{Title: current.Title, Cluster: s.Name}}
		var m *mirror
		m, p.Outage = s.source.present()
		p.Version = fmt.Sprintf(`"%d-%d-%t-%t"`, s.source.changes.Load()+s.explainer.news.Load(), v.now.Truncate(staleAfter).Unix(), m != nil, p.Outage != nil)
		if r.Header.Get("If-None-Match") == p.Version {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		if m != nil {
			if v.state, p.Fault = s.source.state(r.Context(), m); p.Fault == nil {
				p.View, p.Fault = build(v)
			}
		}
		p.Tabs = tabs(current, v.state)

		status := http.StatusOK
		if _, missing := errors.AsType[notFound](p.Fault); missing {
			status = http.StatusNotFound
		} else if p.Fault != nil || m == nil && p.Outage != nil {
			status = http.StatusBadGateway
		}
		w.Header().Set("ETag", p.Version)
		s.pages.write(w, status, template, p)
	})
}

// tabs takes a state that may be nil.
func tabs(current tab, s *state) []tab {
	waiting, rollouts := waitingTab, rolloutsTab
	if s != nil {
		waiting.Attention = len(s.waiting)
		for i := range s.rollouts.Items {
			if isStalled(&s.rollouts.Items[i]) {
				rollouts.Attention++
			}
		}
	}
	all := []tab{capacityTab, waiting, rollouts, groupsTab, quotasTab, whatIfTab}
	for i := range all {
		all[i].Current = all[i].Path == current.Path
	}
	return all
}
