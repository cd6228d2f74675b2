// Package input reads the files that users bring: nodes, pods and traces, as
// openb CSV or as Kubernetes manifests, and other systems' configuration. Every
// fault in one is an [*Error].
package input

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = textfile.Stdin

// file is the text of one input file, in UTF-8.
type file struct {
	name string
	text []byte
	// inFolder is set if the user has named only its folder.
	inFolder bool
}

func (f file) at(line int) Position { return Position{f.name, line} }

func (f file) fault(err error) error { return locator(f.at).fault(err) }

var (
	tableExtensions    = []string{".csv", ".tsv"}
	manifestExtensions = []string{".yaml", ".yml", ".json"}
)

func hasExtension(name string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// fileReader gathers the files of one reader.
type fileReader struct {
	stdin io.Reader
	notes Notes
	// A file whose name has one of the prefixes needs no extension, and may be empty.
	prefixes []string

	files []file
	size  int
}

// readFiles reads each path in turn: a file, standard input, or a folder's files
// in order of name. It returns at least one file for each.
func readFiles(paths []string, stdin io.Reader, notes Notes, prefixes ...string) ([]file, error) {
	r := &fileReader{stdin: stdin, notes: notes, prefixes: prefixes}
	for i, path := range paths {
		var err error
		if path == Stdin && slices.Contains(paths[:i], Stdin) {
			err = Position{File: stdinName}.errorf("it can be read only once; give %s one time", Stdin)
		} else if info, statErr := os.Stat(path); path != Stdin && statErr == nil && info.IsDir() {
			err = r.addFolder(path)
		} else {
			err = r.add(file{name: path})
		}
		if err != nil {
			return nil, err
		}
	}
	return r.files, nil
}

var stdinName = textfile.Name(Stdin)

func (r *fileReader) addFolder(path string) error {
	folder, before := file{name: path}, len(r.files)
	entries, err := os.ReadDir(path)
	if err != nil {
		return folder.fault(textfile.Unreadable(err))
	}
	for _, entry := range entries {
		f := file{name: filepath.Join(path, entry.Name()), inFolder: true}
		switch info, err := os.Stat(f.name); {
		case textfile.IsLitter(entry.Name()):
		case err == nil && info.IsDir():
			r.notes.add(f.at(0), "skipped a folder within the folder")
		case err == nil && !info.Mode().IsRegular(), !r.hasPrefix(f) && !hasExtension(f.name, slices.Concat(tableExtensions, manifestExtensions)):
			r.notes.add(f.at(0), "skipped what is not a .csv, .tsv, .yaml, .yml or .json file")
		default:
			if err := r.add(f); err != nil {
				return err
			}
		}
	}
	if len(r.files) == before {
		return folder.at(0).errorf("the folder has no CSV, YAML or JSON file%s", r.notes.indented())
	}
	return nil
}

func (r *fileReader) hasPrefix(f file) bool {
	return slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(filepath.Base(f.name), prefix) })
}

func (r *fileReader) add(f file) (err error) {
	if f.name == Stdin {
		f.name = stdinName
		f.text, err = textfile.Read(r.stdin, maxFileMiB)
	} else {
		f.text, err = textfile.ReadFile(f.name, maxFileMiB)
	}
	switch r.size += len(f.text); {
	case errors.Is(err, textfile.ErrTooLarge):
		return f.at(0).errorf("%v, or split it and give the folder", err)
	case err != nil:
		return f.fault(err)
	case r.size > maxTotalMiB<<20:
		return f.at(0).errorf("with this one the files are over %d MiB in all; give fewer", maxTotalMiB)
	case len(bytes.TrimSpace(f.text)) > 0:
		r.files = append(r.files, f)
	case r.hasPrefix(f):
		f.text = nil
		r.files = append(r.files, f)
	case f.inFolder:
		r.notes.add(f.at(0), "skipped an empty file")
	default:
		return f.at(1).errorf("the file is empty")
	}
	return nil
}
