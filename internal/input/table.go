package input

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 20

// layout names the columns that a table must have, and those it may.
type layout struct{ required, optional []string }

func (l layout) knows(column string) bool {
	return slices.Contains(l.required, column) || slices.Contains(l.optional, column)
}

// header is a table's first row.
type header struct {
	line      int
	offset    int // of the header in the text
	delimiter rune
}

// findHeader looks for a line that names at least two of the columns.
func (l layout) findHeader(f file) (header, bool) {
	h := header{line: 1}
	for line := range bytes.Lines(f.text) {
		for _, h.delimiter = range []rune{',', ';', '\t', '|'} {
			known := 0
			for cell := range strings.SplitSeq(string(line), string(h.delimiter)) {
				if l.knows(columnName(cell)) {
					known++
				}
			}
			if known >= 2 {
				return h, true
			}
		}
		if h.line++; h.line > maxTitleLines {
			break
		}
		h.offset += len(line)
	}
	return h, false
}

func columnName(cell string) string {
	name := strings.ToLower(strings.TrimSpace(strings.Trim(strings.TrimSpace(cell), `"`)))
	return strings.NewReplacer(" ", "_", "-", "_").Replace(name)
}

// isTable goes by the file's extension, and failing that by its content.
func (l layout) isTable(f file) bool {
	if hasExtension(f.name, manifestExtensions) {
		return false
	}
	_, found := l.findHeader(f)
	return found || hasExtension(f.name, tableExtensions)
}

// eachRow visits the rows below the header that are not empty.
func (l layout) eachRow(f file, visit func(*row) error) error {
	h, found := l.findHeader(f)
	if !found {
		return f.at(1).errorf("found no CSV header; the first row must name the columns %s", strings.Join(l.required, ","))
	}
	reader := csv.NewReader(bytes.NewReader(f.text[h.offset:]))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = h.delimiter, -1, true
	reader.TrimLeadingSpace = h.delimiter != '\t'

	r := &row{}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return f.at(h.line-1+malformed.StartLine).errorf("not valid CSV: %v", malformed.Err)
		} else if err != nil {
			return unreadable(f.name, err)
		}
		line, _ := reader.FieldPos(0)
		r.Position, r.cells = f.at(h.line-1+line), cells
		switch filled := filledCells(cells); {
		case r.columns == nil:
			err = r.readHeader(l)
		case filled == 0:
		case filled > r.width || len(cells) < r.needed:
			err = r.errorf("the row has %d cells, and the header has %d", len(cells), r.width)
		default:
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
}

// filledCells counts the cells up to the last that is not blank.
func filledCells(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}

// row is one line of a table. Its readers keep their first fault in err, so
// that a caller can read all cells and check once.
type row struct {
	Position
	cells   []string
	columns map[string]int
	width   int // of the header
	needed  int // cells, to reach the last required column
	err     error
}

func (r *row) readHeader(l layout) error {
	r.columns, r.width = map[string]int{}, len(r.cells)
	for i, cell := range r.cells {
		name := columnName(cell)
		if _, repeated := r.columns[name]; repeated && l.knows(name) {
			return r.errorf("the header has two columns named %s; remove one", name)
		}
		// Other columns are ignored, so a misspelt optional one would be too.
		for _, optional := range l.optional {
			if name != optional && strings.HasPrefix(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(optional, "_", "")) {
				return r.errorf("unknown column %s; name it %s, or something less like that if it is to be ignored", name, optional)
			}
		}
		r.columns[name] = i
	}
	for _, name := range l.required {
		at, ok := r.columns[name]
		if !ok {
			return r.errorf("missing column %s; the header must name %s", name, strings.Join(l.required, ","))
		}
		r.needed = max(r.needed, at+1)
	}
	return nil
}

func (r *row) failf(format string, args ...any) {
	if r.err == nil {
		r.err = r.errorf(format, args...)
	}
}

func (r *row) cell(column string) string {
	if at, ok := r.columns[column]; ok && at < len(r.cells) {
		return strings.TrimSpace(r.cells[at])
	}
	return ""
}

// text returns a cell, or "" for the ways in which exports spell "none".
func (r *row) text(column string) string {
	switch cell := r.cell(column); strings.ToLower(cell) {
	case "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-":
		return ""
	default:
		return cell
	}
}

func (r *row) name(column string) string {
	name := r.cell(column)
	if name == "" {
		r.failf("%s is empty; every row needs a name", column)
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
		r.failf("%s is %q; it must be a whole number", column, text)
	case value < 0:
		r.failf("%s is %s; it cannot be negative", column, text)
	case value > float64(most):
		r.failf("%s is %s; it can be %d at most", column, text, most)
	default:
		return int64(value)
	}
	return 0
}
