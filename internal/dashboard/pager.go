package dashboard

import "strconv"

// pager says which part of a long list is shown. First and Last count from 1.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paged returns the items that the query's page asks for, or the nearest that there are.
func paged[T any](v *visit, items []T, size int) ([]T, pager) {
	query := v.URL.Query()
	asked, _ := strconv.Atoi(query.Get("page"))
	pages := max(1, (len(items)+size-1)/size)
	current := min(max(1, asked), pages)
	p := pager{First: (current-1)*size + 1, Last: min(current*size, len(items)), Total: len(items)}
	to := func(page int) string {
		if page < 1 || page > pages {
			return ""
		}
		query.Set("page", strconv.Itoa(page))
		return v.with(v.URL.Path, query)
	}
	p.Previous, p.Next = to(current-1), to(current+1)
	return items[p.First-1 : p.Last], p
}
