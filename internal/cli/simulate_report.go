package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/simulate"
	"stowage.dev/stowage/internal/simulate/report"
	"stowage.dev/stowage/internal/version"
)

// checkReport finds a bad path before the run, which may be long.
func (o *simulateOptions) checkReport() error {
	if o.report == "" {
		return nil
	}
	path := o.report.target()
	// Of a folder, no HTML is read.
	harms := func(source string) bool {
		return sameFile(path, source) || isAmong(path, source) && filepath.Ext(path) != ".html"
	}
	switch {
	case o.report == input.Stdin:
		return usagef("--report cannot go to standard output, which has the result; name a file such as out.html")
	case harms(o.nodes) || harms(o.pods):
		return usagef("--report would overwrite an input, or be read as one next time; choose another file, such as out.html")
	case o.placements != "" && samePlace(path, o.placements):
		return usagef("--report and --placements name the same file; give each its own")
	}
	if err := o.report.probe(); err != nil {
		return usagef("--report cannot write %s: %w; name a file in a folder that you can write to", o.report, err)
	}
	return nil
}

// samePlace is sameFile for files that may not exist yet.
func samePlace(a, b string) bool {
	return sameFile(a, b) || filepath.Base(a) == filepath.Base(b) && sameFile(filepath.Dir(a), filepath.Dir(b))
}

// reportPacking runs the policies other than the chosen one, and writes the page of them all.
func (o *simulateOptions) reportPacking(chosen *simulate.Result, place func(placement.Policy) (*simulate.Result, error)) (err error) {
	var results []*simulate.Result
	for _, policy := range placement.Policies() {
		result := chosen
		if policy != chosen.Policy {
			if result, err = place(policy); err != nil {
				return fmt.Errorf("policy %s, for the report: %w", policy, err)
			}
		}
		results = append(results, result)
	}
	return o.report.write(func(w io.Writer) error { return report.Packing(w, o.reportSource(), results) })
}

// reportSource leaves out folders, since the page is made to be passed on.
func (o *simulateOptions) reportSource() report.Source {
	name := func(path string) string {
		if path == input.Stdin {
			return "standard input"
		}
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute // "." has a name too
		}
		return filepath.Base(path)
	}
	return report.Source{Nodes: name(o.nodes), Pods: name(o.pods), Version: version.String()}
}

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
