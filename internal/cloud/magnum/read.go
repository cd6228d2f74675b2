package magnum

import (
	"context"
	"maps"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/cloud"
)

// route is a place to read from.
type route struct {
	service service
	path    []string
	query   url.Values
}

func at(to service, path ...string) route { return route{service: to, path: path} }

func (r route) with(key, value string) route {
	query := url.Values{}
	maps.Copy(query, r.query)
	query.Set(key, value)
	r.query = query
	return r
}

func (r route) url(api *gophercloud.ServiceClient) string {
	escaped := make([]string, len(r.path))
	for i, part := range r.path {
		escaped[i] = url.PathEscape(part)
	}
	if len(r.query) == 0 {
		return api.ServiceURL(escaped...)
	}
	return api.ServiceURL(escaped...) + "?" + r.query.Encode()
}

// get decodes into a type with only the fields that are needed, so that an
// oddity in any other cannot fail the read.
func get[Reply any](ctx context.Context, c *client, from route, purpose string) (reply Reply, err error) {
	err = c.call(ctx, from.service, purpose, func(api *gophercloud.ServiceClient) error { return read(ctx, api, from, &reply) })
	return reply, err
}

func read[Reply any](ctx context.Context, api *gophercloud.ServiceClient, from route, reply *Reply) error {
	return persist(ctx, func() error {
		*reply = *new(Reply)
		_, err := api.Get(ctx, from.url(api), reply, nil) //nolint:bodyclose // gophercloud closes it
		return err
	})
}

// page is a reply that may have a sequel.
type page[Item any] interface {
	items() []Item
	next() string
}

// list reads every page. Of a link to the next it takes only the marker: the
// link may drop a filter, or name a host that must not be sent the token.
func list[Page page[Item], Item any](ctx context.Context, c *client, from route, purpose string) (all []Item, err error) {
	for seen := sets.New(""); ; {
		current, err := get[Page](ctx, c, from, purpose)
		if err != nil {
			return nil, err
		}
		all = append(all, current.items()...)
		if current.next() == "" || len(current.items()) == 0 {
			return all, nil
		}
		link, err := url.Parse(current.next())
		if err != nil || seen.Has(link.Query().Get("marker")) {
			return nil, cloud.Errorf(cloud.Unavailable, "cannot %s: %s's link to the next page leads to no new one", purpose, from.service)
		}
		marker := link.Query().Get("marker")
		seen.Insert(marker)
		from = from.with("marker", marker)
	}
}

// links are how Nova points to the next page.
type links []struct{ Rel, Href string }

func (l links) next() string {
	for _, link := range l {
		if link.Rel == "next" {
			return link.Href
		}
	}
	return ""
}
