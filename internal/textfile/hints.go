package textfile

import (
	"bytes"
	"fmt"
	"regexp"
)

func syntaxFault(line int, format, problem string) *Fault {
	return &Fault{Line: line, Err: fmt.Errorf("%w %s: %s", ErrSyntax, format, problem)}
}

// hints are the usual causes behind the parser's words, most of which an editor does not show.
var hints = []struct {
	line   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile("^```"), "remove the code fence around the text"},
	{regexp.MustCompile(`^ *\t\s*\S`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`\x{a0}`), "it has a no-break space, as text from a web page does; type an ordinary one"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "remove the comment, or begin it with #"},
	{regexp.MustCompile(`^\s*\{\{`), "it is a template; give what `helm template` makes of it"},
}

// withHint also looks at the lines on either side, since the parser's count can be one off,
// and at the first, which it may have taken for the start of a long word.
func withHint(fault *Fault, text []byte) *Fault {
	if escape := bytes.IndexByte(text, 0x1b); escape >= 0 {
		fault.Line = lineAt(text, escape) // the parser names none
		return fault.hinting(fault.Line, "it has a terminal's colour codes; save it without colours")
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > 1 && number < fault.Line-1 {
			continue
		} else if number > fault.Line+1 {
			break
		}
		for _, hint := range hints {
			if hint.line.Match(line[:min(len(line), 1<<10)]) {
				return fault.hinting(number, hint.advice)
			}
		}
	}
	return fault
}

func (f *Fault) hinting(line int, advice string) *Fault {
	hint := fmt.Sprintf("line %d: %s", line, advice)
	return &Fault{Line: f.Line, Err: fmt.Errorf("%w (%s)", f.Err, hint), Hint: hint}
}
