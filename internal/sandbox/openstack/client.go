package openstack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// Admin is a client of the admin API. Its methods are those of [Cloud].
type Admin struct {
	// URL is that of the handler's root.
	URL    string
	Secret string
}

// Overview returns the cloud as it is now.
func (a Admin) Overview(ctx context.Context) (overview Overview, err error) {
	err = a.call(ctx, http.MethodGet, "/overview", nil, &overview)
	return overview, err
}

// Resizes returns the latest that Magnum accepted, oldest first.
func (a Admin) Resizes(ctx context.Context) (resizes []Resize, err error) {
	err = a.call(ctx, http.MethodGet, "/resizes", nil, &resizes)
	return resizes, err
}

// Seed adds a group, as [Cloud.Seed] does.
func (a Admin) Seed(ctx context.Context, spec GroupSpec) (seeded Group, err error) {
	err = a.call(ctx, http.MethodPost, "/groups", spec, &seeded)
	return seeded, err
}

// Configure edits the settings. Of two edits at the same time, one may be lost.
func (a Admin) Configure(ctx context.Context, edit func(*Settings)) error {
	overview, err := a.Overview(ctx)
	if err != nil {
		return err
	}
	edit(&overview.Settings)
	return a.call(ctx, http.MethodPatch, "/settings", overview.Settings, nil)
}

// SetFaults replaces a group's faults.
func (a Admin) SetFaults(ctx context.Context, group string, faults GroupFaults) error {
	return a.call(ctx, http.MethodPut, "/groups/"+url.PathEscape(group)+"/faults", faults, nil)
}

// Fail adds an outage.
func (a Admin) Fail(ctx context.Context, outage Outage) error {
	return a.call(ctx, http.MethodPost, "/outages", outage, nil)
}

// EndOutages drops those that have not run their course.
func (a Admin) EndOutages(ctx context.Context) error {
	return a.call(ctx, http.MethodDelete, "/outages", nil, nil)
}

// ExpireTokens ends every token that Keystone has issued.
func (a Admin) ExpireTokens(ctx context.Context) error {
	return a.call(ctx, http.MethodDelete, "/tokens", nil, nil)
}

func (a Admin) call(ctx context.Context, method, path string, body, result any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL+AdminPath+path, &encoded)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.Secret)
	request.Close = true // a kept connection would fail the first call after the cloud restarts
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		var refusal adminError
		_ = json.NewDecoder(response.Body).Decode(&refusal) // without a message, the status will do
		return fmt.Errorf("the simulated cloud refuses %s %s: %s", method, path, cmp.Or(refusal.Message, response.Status))
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}
