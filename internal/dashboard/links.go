package dashboard

import (
	"net/url"
	"path"

	"stowage.dev/stowage/internal/occupancy"
)

// links makes URLs that pass the guard.
type links struct{ token string }

// to takes the query as names and values in turn, and leaves out empty values.
func (l links) to(page string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return l.with(page, query)
}

func (l links) with(page string, query url.Values) string {
	query.Set(tokenParameter, l.token)
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String()
}

func (l links) toPod(pod occupancy.PodName) string {
	return l.to(path.Join("/pods", pod.Namespace, pod.Name))
}
