package input

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"stowage.dev/stowage/internal/textfile"
)

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func (p Position) errorf(format string, args ...any) error {
	return &Error{p, fmt.Sprintf(format, args...)}
}

// Error is a fault in a file.
type Error struct {
	Position
	Cause string
}

func (e *Error) Error() string { return e.String() + ": " + e.Cause }

// locator turns a line of a text into a place in the file that holds it.
type locator func(line int) Position

// fault places a [*textfile.Fault], and passes any other error on.
func (at locator) fault(err error) error {
	if fault, ok := errors.AsType[*textfile.Fault](err); ok {
		return at(fault.Line).errorf("%v", fault.Err)
	}
	return err
}

// Notes collects what a reader did that the user may not expect, keyed by its wording.
type Notes map[string]note

type note struct {
	first Position
	times int
}

func (n Notes) add(at Position, what string) {
	n[what] = note{cmp.Or(n[what].first, at), n[what].times + 1}
}

// Lines returns each kind of note once, with where it first applied.
func (n Notes) Lines() (lines []string) {
	for _, what := range slices.Sorted(maps.Keys(n)) {
		line := n[what].first.String() + ": " + what
		if times := n[what].times; times > 1 {
			line += fmt.Sprintf(" (%d times)", times)
		}
		lines = append(lines, line)
	}
	return lines
}

// indented is for the end of an error that what was skipped may explain.
func (n Notes) indented() (text string) {
	for _, line := range n.Lines() {
		text += "\n\t" + line
	}
	return text
}
