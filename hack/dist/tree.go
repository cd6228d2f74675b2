package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing/fstest"
	"time"
)

// tree is the content of a tar file, by path. Folders above an entry are implied.
type tree map[string]entry

type entry struct {
	kind byte
	mode int64
	// A file's content is at source if it has one, and else in data.
	source string
	data   []byte
}

func (t tree) write(name string, data []byte) {
	t[name] = entry{kind: tar.TypeReg, mode: 0o644, data: data}
}

func (t tree) mkdir(name string, mode int64) { t[name] = entry{kind: tar.TypeDir, mode: mode} }

// copy adds a file, or a folder's files. It follows links to files, and keeps of a mode only whether it is executable.
func (t tree) copy(name, source string) error {
	return filepath.WalkDir(source, func(file string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		below, relErr := filepath.Rel(source, file)
		info, statErr := os.Stat(file)
		if err := errors.Join(relErr, statErr); err != nil {
			return err
		}
		copied := entry{kind: tar.TypeReg, mode: 0o644, source: file}
		if info.Mode()&0o100 != 0 {
			copied.mode = 0o755
		}
		t[path.Join(name, below)] = copied
		return nil
	})
}

// writeTarGz depends on nothing but the tree and the time: all is root's, and in order.
func (t tree) writeTarGz(w io.Writer, modified time.Time) error {
	compressed := gzip.NewWriter(w)
	return errors.Join(t.writeTar(compressed, modified), compressed.Close())
}

func (t tree) writeTar(w io.Writer, modified time.Time) error {
	all := maps.Clone(t)
	for name := range t {
		for dir := path.Dir(name); dir != "." && all[dir].kind == 0; dir = path.Dir(dir) {
			all.mkdir(dir, 0o755)
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := all[name].writeTo(archive, name, modified); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (e entry) writeTo(archive *tar.Writer, name string, modified time.Time) (err error) {
	if e.kind == tar.TypeDir {
		name += "/"
	}
	if e.source != "" {
		if e.data, err = os.ReadFile(e.source); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(&tar.Header{Typeflag: e.kind, Name: name, Mode: e.mode, Size: int64(len(e.data)), ModTime: modified}); err != nil {
		return err
	}
	_, err = archive.Write(e.data)
	return err
}

// unpack returns the regular files of a tar file.
func unpack(r io.Reader) (fs.FS, error) {
	files, archive := fstest.MapFS{}, tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		files[header.Name] = &fstest.MapFile{Data: content}
	}
}
