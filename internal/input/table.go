package input

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 20
	// maxHeaderBytes keeps JSON that is all on one line from being searched for columns.
	maxHeaderBytes = 64 << 10
)

// layout names the columns that a table must have, and those it may.
type layout struct {
	required, optional []string
	maxRows            int
}

func (l layout) knows(column string) bool {
	return slices.Contains(l.required, column) || slices.Contains(l.optional, column)
}

// header is a table's first row.
type header struct {
	line      int
	offset    int // of the header in the text
	delimiter rune
}

// findHeader takes the first line that names the most columns, since a title may name some. It must name two.
func (l layout) findHeader(f file) (best header, found bool) {
	h, most := header{line: 1}, 1
	for line := range bytes.Lines(f.text) {
		if h.line > maxTitleLines || len(line) > maxHeaderBytes {
			break
		}
		for _, h.delimiter = range []rune{',', ';', '\t', '|'} {
			if known := l.countColumns(string(line), h.delimiter); known > most {
				best, most, found = h, known, true
			}
		}
		h.line, h.offset = h.line+1, h.offset+len(line)
	}
	return best, found
}

func (l layout) countColumns(line string, delimiter rune) (known int) {
	for cell := range strings.SplitSeq(line, string(delimiter)) {
		if l.knows(columnName(cell)) {
			known++
		}
	}
	return known
}

var asUnderscores = strings.NewReplacer(" ", "_", "-", "_")

func columnName(cell string) string {
	return asUnderscores.Replace(strings.ToLower(strings.TrimSpace(strings.Trim(strings.TrimSpace(cell), `"`))))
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
		return f.at(1).errorf("found no CSV header; one of the first %d lines must name the columns %s", maxTitleLines, strings.Join(l.required, ","))
	}
	if err := l.checkLength(f, h); err != nil {
		return err
	}
	var columns *columns
	return h.eachRecord(f, func(at Position, cells []string) (err error) {
		switch {
		case columns == nil:
			columns, err = l.columnsOf(at, cells)
			return err
		case columns.repeatedBy(cells): // files that were joined each bring their header
			return nil
		case len(cells) == 1 && cells[0] == "```": // the fence that this closes has passed for a title
			return nil
		case filledCells(cells) > len(columns.names) || len(cells) < columns.needed:
			return at.errorf("the row has %d cells, and the header has %d", len(cells), len(columns.names))
		}
		return visit(&row{Position: at, cells: cells, columns: columns})
	})
}

// checkLength counts the rows, which takes far less time and memory than reading them.
func (l layout) checkLength(f file, h header) error {
	if bytes.Count(f.text, []byte("\n")) <= l.maxRows {
		return nil
	}
	rows := -1 // the header is none
	return h.eachRecord(f, func(at Position, _ []string) error {
		if rows++; rows > l.maxRows {
			return at.errorf("the table has more than %d rows", l.maxRows)
		}
		return nil
	})
}

// eachRecord visits the header, and then each line that has a value.
func (h header) eachRecord(f file, visit func(at Position, cells []string) error) error {
	reader := csv.NewReader(bytes.NewReader(f.text[h.offset:]))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = h.delimiter, -1, true
	reader.TrimLeadingSpace = h.delimiter != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return f.at(h.line-1+malformed.StartLine).errorf(`not valid CSV: %v; put nothing outside a cell's quotes, and write a quote inside them as ""`, malformed.Err)
		} else if err != nil {
			return err
		}
		if line, _ := reader.FieldPos(0); filledCells(cells) > 0 {
			if err := visit(f.at(h.line-1+line), cells); err != nil {
				return err
			}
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

// columns is what a header says.
type columns struct {
	names  []string
	index  map[string]int
	needed int // cells, to reach the last required column
}

func (l layout) columnsOf(at Position, cells []string) (*columns, error) {
	c := &columns{index: map[string]int{}}
	for i, cell := range cells {
		name := columnName(cell)
		if _, repeated := c.index[name]; repeated && l.knows(name) {
			return nil, at.errorf("the header has two columns named %s; remove one", name)
		}
		// Other columns are ignored, so a misspelt optional one would be too.
		for _, optional := range l.optional {
			if name != optional && strings.HasPrefix(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(optional, "_", "")) {
				return nil, at.errorf("unknown column %s; name it %s, or something less like that if it is to be ignored", name, optional)
			}
		}
		c.names, c.index[name] = append(c.names, name), i
	}
	for _, name := range l.required {
		i, ok := c.index[name]
		if !ok {
			return nil, at.errorf("missing column %s; the header must name %s", name, strings.Join(l.required, ","))
		}
		c.needed = max(c.needed, i+1)
	}
	return c, nil
}

func (c *columns) repeatedBy(cells []string) bool {
	return slices.EqualFunc(c.names, cells, func(name, cell string) bool { return name == columnName(cell) })
}
