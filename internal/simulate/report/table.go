package report

import (
	"cmp"
	"slices"
)

// table has a row of amounts for each thing that Corner names.
type table struct {
	Corner  string
	Columns []string
	Rows    []row
	Total   *row
}

type row struct {
	Name, Note string
	Cells      []cell
}

type cell struct {
	Text string
	Bar  *bar
}

// bar has the colour of a series, and a length in percent.
type bar struct {
	Series string
	Length float64
}

// rowOf has a cell for each of the things.
func rowOf[T any](name string, things []T, text func(T) string) row {
	r := row{Name: name}
	for _, thing := range things {
		r.Cells = append(r.Cells, cell{Text: text(thing)})
	}
	return r
}

// part is how much of a column's total has one name.
type part struct {
	name, note string
	amount     float64
}

// breakdown sets the columns' parts side by side as bars on one scale, the largest
// first. A row has the first note that any column gives it.
func breakdown(corner string, columns []string, parts [][]part, format func(float64) string) table {
	type tally struct {
		part
		byColumn []float64
	}
	var tallies []*tally
	var longest float64
	totals := make([]float64, len(columns))
	for column := range columns {
		for _, p := range parts[column] {
			at := slices.IndexFunc(tallies, func(t *tally) bool { return t.name == p.name })
			if at < 0 {
				at, tallies = len(tallies), append(tallies, &tally{part{name: p.name, note: p.note}, make([]float64, len(columns))})
			}
			tallies[at].amount += p.amount
			tallies[at].byColumn[column] = p.amount
			totals[column] += p.amount
			longest = max(longest, p.amount)
		}
	}
	slices.SortStableFunc(tallies, func(a, b *tally) int { return cmp.Compare(b.amount, a.amount) })

	t := table{Corner: corner, Columns: columns}
	for _, tally := range tallies {
		r := row{Name: tally.name, Note: tally.note}
		for column, value := range tally.byColumn {
			r.Cells = append(r.Cells, cell{format(value), &bar{columns[column], hundredths(100 * value / longest)}})
		}
		t.Rows = append(t.Rows, r)
	}
	if len(t.Rows) > 1 {
		t.Total = new(rowOf("Total", totals, format))
	}
	return t
}
