package input

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// row is one line of a table. Its readers keep their first fault in err, so
// that a caller can read all cells and check once.
type row struct {
	Position
	cells   []string
	columns *columns
	err     error
}

func (r *row) failf(format string, args ...any) {
	if r.err == nil {
		r.err = r.errorf(format, args...)
	}
}

func (r *row) cell(column string) string {
	i, ok := r.columns.index[column]
	if !ok || i >= len(r.cells) {
		return ""
	}
	if !utf8.ValidString(r.cells[i]) {
		r.failf("%s is not in UTF-8; save the file as CSV UTF-8", column)
	}
	return strings.TrimSpace(r.cells[i])
}

// isNone knows the ways in which exports spell that there is no value.
func isNone(text string) bool {
	return slices.Contains([]string{"", "nan", ".nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-"}, strings.ToLower(text))
}

// text returns a cell, or "" if it has no value.
func (r *row) text(column string) string {
	if cell := r.cell(column); !isNone(cell) {
		return cell
	}
	return ""
}

func (r *row) name(column string) string {
	name := r.cell(column)
	switch strings.TrimSuffix(strings.ToLower(name), ":") {
	case "":
		r.failf("%s is empty; every row needs a name", column)
	case "total", "totals", "subtotal", "grand total":
		r.failf("%s is %q, so this seems to be a row of totals; remove it, or give it another name", column, name)
	}
	return name
}

// amount returns a cell that must hold a whole number from 0 to most.
func (r *row) amount(column string, most int64) int64 {
	if r.text(column) == "" {
		r.failf("%s has no value; give a whole number, 0 for none", column)
	}
	return r.optionalAmount(column, most)
}

// groupedOrDecimal matches 12,000 and 12.000, each of which is twelve thousand
// in some countries and twelve in others.
var groupedOrDecimal = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{3})+$`)

func (r *row) optionalAmount(column string, most int64) int64 {
	text := r.text(column)
	if text == "" {
		return 0
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	switch {
	case strings.ContainsAny(text, ".,") && groupedOrDecimal.MatchString(text):
		r.failf("%s is %q, which reads two ways; write it with digits only", column, text)
	case err != nil && !errors.Is(err, strconv.ErrRange), value != math.Trunc(value):
		r.failf("%s is %q; it must be a whole number, written with the digits 0 to 9 only", column, text)
	case value < 0:
		r.failf("%s is %s; it cannot be negative", column, text)
	case value > float64(most):
		r.failf("%s is %s; it can be %d at most", column, text, most)
	default:
		return int64(value)
	}
	return 0
}
