package cli

import (
	"fmt"
	"io"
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
