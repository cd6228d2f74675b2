package openstack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"stowage.dev/stowage/internal/bounded"
)

// bodyLimits leave room for the hardware of the largest machine.
var bodyLimits = bounded.Limits{MiB: 4, Depth: 32, Items: mostServers}

// exchange is one request, with the cloud to itself.
type exchange struct {
	*state
	now     time.Time
	request *http.Request
	body    []byte
	// header is the reply's.
	header http.Header
	// microversion is the minor number that Magnum or Nova has agreed to.
	microversion int
}

// reply has a body to send as JSON, or nil.
type reply struct {
	status int
	body   any
}

type handler func(*exchange) reply

// route serves a pattern of an OpenStack service, which outages can strike.
func (c *Cloud) route(pattern string, handle handler) {
	c.routes.Handle(pattern, c.serve(func(x *exchange) reply {
		x.header.Set("X-Openstack-Request-Id", "req-"+newID())
		outage, struck := x.takeOutage(x.request)
		if !struck {
			return handle(x)
		}
		if outage.AfterEffect {
			handle(x)
		}
		clear(x.header) // the reply is a proxy's
		return reply{outage.Status, http.StatusText(outage.Status)}
	}))
}

func (c *Cloud) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := bodyLimits.Read(r.Body)
		if err == nil {
			err = bodyLimits.JSON(body)
		}
		if _, excess := errors.AsType[bounded.Excess](err); excess {
			http.Error(w, "the body "+err.Error(), http.StatusRequestEntityTooLarge)
			return
		} else if err != nil {
			http.Error(w, "the body "+err.Error(), http.StatusBadRequest)
			return
		}
		var status int
		var encoded []byte
		saveErr := c.transact(func(s *state, now time.Time) bool {
			changed := r.Method != http.MethodGet || len(s.Outages) > 0
			answer := handle(&exchange{state: s, now: now, request: r, body: body, header: w.Header()})
			if status = answer.status; answer.body != nil {
				encoded, err = json.Marshal(answer.body) // here, since it may point into the state
			}
			return changed
		})
		if saveErr != nil || err != nil {
			http.Error(w, fmt.Sprint("the simulator has failed: ", errors.Join(saveErr, err)), http.StatusInternalServerError)
			return
		}
		if encoded != nil {
			w.Header().Set("Content-Type", "application/json")
		}
		w.WriteHeader(status)
		_, _ = w.Write(encoded) // a client that has gone is not the cloud's concern
	}
}

// decode refuses unknown fields.
func (x *exchange) decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(x.body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (x *exchange) query(key string) string { return x.request.URL.Query().Get(key) }

// url makes a path absolute, with the address by which the client came.
func (x *exchange) url(path string) string {
	if x.request.TLS != nil {
		return "https://" + x.request.Host + path
	}
	return "http://" + x.request.Host + path
}

// pageLimit is the client's limit, within the cloud's. It is false unless that is a positive number.
func (x *exchange) pageLimit() (int, bool) {
	if !x.request.URL.Query().Has("limit") {
		return x.Settings.MaxLimit, true
	}
	limit, err := strconv.Atoi(x.query("limit"))
	return min(limit, x.Settings.MaxLimit), err == nil && limit > 0
}

// pageAfter returns up to limit items that follow the marker. It is false if no item has that id.
func pageAfter[T any](items []T, id func(T) string, marker string, limit int) ([]T, bool) {
	start := 0
	if marker != "" {
		if start = slices.IndexFunc(items, func(item T) bool { return id(item) == marker }) + 1; start == 0 {
			return nil, false
		}
	}
	return items[start:][:min(limit, len(items)-start)], true
}

// enveloped wraps a value in an object of one key, as most replies are.
func enveloped[T any](key string, value T) map[string]T { return map[string]T{key: value} }

type link struct {
	Href string `json:"href"`
	Rel  string `json:"rel"`
}

// apiVersion is an entry of any service's discovery document.
type apiVersion struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Links  []link `json:"links"`
	Min    string `json:"min_version,omitempty"`
	// Magnum calls its highest microversion Max, and Nova calls it Version.
	Max     string `json:"max_version,omitempty"`
	Version string `json:"version,omitempty"`
}

func (x *exchange) selfLink(path string) []link { return []link{{x.url(path), "self"}} }

// minorOf reads a version such as 1.10, whose major number must be the given one.
func minorOf(version, major string) (minor int, ok bool) {
	text, ok := strings.CutPrefix(version, major+".")
	minor, err := strconv.Atoi(text)
	return minor, ok && err == nil
}

// nullable makes JSON's null of the empty string.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
