package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// checksumsFile is in sha256sum's format. It also says which of a folder's files are the release.
const checksumsFile = "SHA256SUMS"

// folder holds one release.
type folder string

// artifact is a line of the checksums.
type artifact struct{ name, sum string }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) create(name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	file, err := os.Create(f.path(name))
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// replaceWith moves another folder's files in. Of what was here, only the last release is removed.
func (f folder) replaceWith(staged folder) error {
	old, err := f.artifacts()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, a := range old {
		if err := os.Remove(f.path(a.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	entries, err := os.ReadDir(string(staged))
	if err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, entry := range entries {
		content, err := os.ReadFile(staged.path(entry.Name()))
		if err := errors.Join(err, os.Rename(staged.path(entry.Name()), f.path(entry.Name()))); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%s  %s\n", checksum(content), entry.Name())
	}
	return os.WriteFile(f.path(checksumsFile), sums.Bytes(), 0o644)
}

func (f folder) artifacts() (listed []artifact, _ error) {
	sums, err := os.ReadFile(f.path(checksumsFile))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(sums)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if !strings.HasPrefix(name, "stowage") || name != filepath.Base(name) {
			return nil, fmt.Errorf("%s lists %q, which is of no release of Stowage; give another folder with DIST", f.path(checksumsFile), strings.TrimSpace(line))
		}
		listed = append(listed, artifact{name, sum})
	}
	return listed, nil
}

// read returns a file only if it is as it was built.
func (f folder) read(a artifact) ([]byte, error) {
	content, err := os.ReadFile(f.path(a.name))
	if err == nil && checksum(content) != a.sum {
		err = fmt.Errorf("%s does not match its checksum", f.path(a.name))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run `make dist` again", err)
	}
	return content, nil
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
