package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// reportFile is the value of --report: a file that is written whole or not at all.
type reportFile string

// target follows links, so that the file is replaced and not the link to it.
func (f reportFile) target() string {
	if path, err := filepath.EvalSymlinks(string(f)); err == nil {
		return path
	}
	return string(f)
}

// probe returns what would keep the file from being written, and leaves nothing behind.
func (f reportFile) probe() error {
	switch info, err := os.Stat(string(f)); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return withoutPath(err)
	case info.IsDir():
		return errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Mode().Perm()&0o200 == 0:
		return errors.New("it is read-only")
	}
	draft, err := f.draft()
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// draft creates a file beside the target. That of os.CreateTemp would be for its owner alone.
func (f reportFile) draft() (*os.File, error) {
	path := filepath.Join(filepath.Dir(f.target()), ".stowage-report-"+rand.Text())
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return file, withoutPath(err)
}

func (f reportFile) write(page func(io.Writer) error) error {
	draft, err := f.draft()
	if err == nil {
		defer os.Remove(draft.Name())
		err = errors.Join(page(draft), draft.Close())
	}
	if err == nil {
		err = os.Rename(draft.Name(), f.target())
	}
	if err != nil {
		return fmt.Errorf("writing the report %s: %w", f, err)
	}
	return nil
}

// withoutPath keeps the name of a draft, which nobody chose, out of a message.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
