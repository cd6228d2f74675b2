package openstack

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Outage fails the next requests that match it. Those of the admin API never do.
type Outage struct {
	// Count is how many. The default is 1.
	Count int `json:"count,omitempty"`
	// Method and Path match any request if empty. Path may be any part of one, such as /resize.
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	// Status is 503 by default.
	Status int `json:"status,omitempty"`
	// AfterEffect carries the request out, and loses only its reply.
	AfterEffect bool `json:"afterEffect,omitempty"`
}

// Fail adds an outage. Where several match, the earliest counts.
func (c *Cloud) Fail(outage Outage) error {
	return c.change(func(s *state, _ time.Time) error { return s.addOutage(outage) })
}

// EndOutages drops those that have not run their course.
func (c *Cloud) EndOutages() error {
	return c.change(func(s *state, _ time.Time) error { s.Outages = nil; return nil })
}

func (s *state) addOutage(o Outage) error {
	o.Count, o.Status = cmp.Or(o.Count, 1), cmp.Or(o.Status, http.StatusServiceUnavailable)
	if o.Count < 0 || o.Status < 400 || o.Status > 599 {
		return errors.New("an outage needs a positive count, and a status from 400 to 599")
	}
	s.Outages = append(s.Outages, o)
	return nil
}

// takeOutage counts a request against the first outage that it matches.
func (s *state) takeOutage(r *http.Request) (Outage, bool) {
	i := slices.IndexFunc(s.Outages, func(o Outage) bool {
		return (o.Method == "" || strings.EqualFold(o.Method, r.Method)) && strings.Contains(r.URL.Path, o.Path)
	})
	if i < 0 {
		return Outage{}, false
	}
	outage := s.Outages[i]
	if s.Outages[i].Count--; outage.Count == 1 {
		s.Outages = slices.Delete(s.Outages, i, i+1)
	}
	return outage, true
}
