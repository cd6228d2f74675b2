// Package bounded holds what others send, in a request or in an object of the API,
// to limits before it is decoded. Size alone will not do: three bytes of JSON
// become a whole struct, an alias a copy of any text, and an exponent a billion digits.
package bounded

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits are those of one kind of text.
type Limits struct {
	// MiB is the size in UTF-8, and for YAML also with its aliases expanded.
	MiB int
	// Depth counts objects and lists within each other.
	Depth int
	// Items counts those of all lists together.
	Items int
}

// Tenant holds the files that a tenant gives the operator in a Secret or a ConfigMap.
var Tenant = Limits{MiB: 1, Depth: 32, Items: 10_000}

// Excess is the error for a text beyond a limit. It completes a sentence that begins with the text's name.
type Excess string

func (e Excess) Error() string { return string(e) }

func (l Limits) bytes() int64 { return int64(l.MiB) << 20 }

// Size holds a number of bytes to the limit.
func (l Limits) Size(bytes int64) error {
	if bytes > l.bytes() {
		return Excess(fmt.Sprintf("is over %d MiB", l.MiB))
	}
	return nil
}

func (l Limits) shape(depth, items int) error {
	switch {
	case depth > l.Depth:
		return Excess(fmt.Sprintf("is nested more than %d deep", l.Depth))
	case items > l.Items:
		return Excess(fmt.Sprintf("has more than %d items in its lists", l.Items))
	}
	return nil
}

// Read returns JSON or YAML as UTF-8 without a byte-order mark, and stops at the
// limit of size. Its errors complete a sentence, as an [Excess] does.
func (l Limits) Read(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	text, err := buffered.Peek(2)
	if err == nil || errors.Is(err, io.EOF) {
		decoded := transform.NewReader(buffered, unicode.BOMOverride(unmarked(text)))
		text, err = io.ReadAll(io.LimitReader(decoded, l.bytes()+1))
	}
	if err != nil {
		return nil, fmt.Errorf("could not be read: %w", err)
	}
	return text, l.Size(int64(len(text)))
}

// unmarked knows UTF-16 without a byte-order mark by the first character, which is ASCII.
func unmarked(head []byte) transform.Transformer {
	switch {
	case len(head) < 2 || (head[0] == 0) == (head[1] == 0):
		return transform.Nop
	case head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
}
