// Package textfile turns a file, however an editor or a shell has saved it, into
// UTF-8 text, and text into YAML documents of a bounded size. Whatever reads a
// user's file begins here.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name is what a message calls a path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// ErrTooLarge ends the fault of a text beyond its limit, so its words are the way out.
var ErrTooLarge = errors.New("check that it is the right one")

// Fault is what is wrong with a text. Line is 0 for the text as a whole.
type Fault struct {
	Line int
	Err  error
	// Hint is the part of Err that tells the likely cause of bad syntax, if any. It never quotes the text.
	Hint string
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", f.Line, f.Err)
}

func (f *Fault) Unwrap() error { return f.Err }

func faultf(line int, format string, args ...any) error {
	return &Fault{Line: line, Err: fmt.Errorf(format, args...)}
}

// ReadFile is [Read] for a path, which its errors leave out.
func ReadFile(path string, maxMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(err)
	}
	defer file.Close()
	return Read(file, maxMiB)
}

// Read returns the text with Unix line ends and no byte-order mark. It stops
// reading at the limit. Every error is a [*Fault].
func Read(r io.Reader, maxMiB int) ([]byte, error) {
	most := int64(maxMiB) << 20
	// A byte-order mark chooses UTF-8 or UTF-16, which PowerShell writes.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), most+1))
	switch zero := bytes.IndexByte(text, 0); {
	case err != nil:
		return nil, Unreadable(err)
	case zero >= 0:
		return nil, faultf(lineAt(text, zero), "this is not a text file, or it is UTF-16 without a byte-order mark; save it as plain text in UTF-8")
	case int64(len(text)) > most:
		return nil, faultf(0, "the file is over %d MiB; %w", maxMiB, ErrTooLarge)
	}
	// Excel for Mac ends lines with a bare CR, and files that were joined each bring their mark.
	for _, lineEnd := range []string{"\r\n", "\r", "\n" + mark} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return bytes.TrimPrefix(text, []byte(mark)), nil
}

const mark = "\ufeff"

// Unreadable returns an error of the file system as a [*Fault], without its path.
func Unreadable(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &Fault{Err: err}
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
