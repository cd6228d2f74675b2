package magnum

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is what a Secret can hold.
const maxFileBytes = 1 << 20

// readText returns a file in UTF-8, with Unix line ends.
func readText(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return "", unreadable(path, err)
	}
	defer file.Close()
	// A byte-order mark chooses UTF-8 or UTF-16, which PowerShell writes.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch {
	case err != nil:
		return "", unreadable(path, err)
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s: the file is over %d MiB; check that it is the right one", path, maxFileBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s: this is not a text file; save it in UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
