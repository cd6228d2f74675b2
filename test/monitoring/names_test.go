package monitoring

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stowage.dev/stowage/internal/placement"
)

var (
	mentioned = regexp.MustCompile(`\b(stowage_\w+)`)
	declared  = regexp.MustCompile(`"(stowage_\w+)"`)
	// The docs have a row for each metric and each alert.
	metricRow = regexp.MustCompile("(?m)^\\| `(stowage_\\w+)`")
	alertRow  = regexp.MustCompile("(?m)^\\| `(Stowage\\w+)`")
)

// matches returns the pattern's group wherever it matches, sorted.
func matches(pattern *regexp.Regexp, text []byte) (found []string) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	slices.Sort(found)
	return found
}

// metricsInCode reads the source, since to ask the components would link all of Kubernetes.
func metricsInCode(t *testing.T) []string {
	t.Helper()
	var sources []byte
	must(t, filepath.WalkDir("../../internal", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			if source := read(t, path); bytes.Contains(source, []byte(`"github.com/prometheus/client_golang/prometheus"`)) {
				sources = append(sources, source...)
			}
		}
		return err
	}))
	return matches(declared, sources)
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	known := metricsInCode(t)
	for _, file := range []string{alertsFile, dashboardFile, docsFile} {
		names := matches(mentioned, read(t, file))
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range slices.Compact(names) {
			if !slices.Contains(known, name) {
				t.Errorf("%s names %s, which the code does not have", file, name)
			}
		}
	}
}

func TestTheDocsListEachMetricOnce(t *testing.T) {
	if diff := cmp.Diff(metricsInCode(t), matches(metricRow, read(t, docsFile))); diff != "" {
		t.Errorf("(-code +docs):\n%s", diff)
	}
}

func TestTheDocsListEachAlertOnce(t *testing.T) {
	var names []string
	for _, rule := range alerts(t) {
		names = append(names, rule.Alert)
	}
	slices.Sort(names)
	if diff := cmp.Diff(names, matches(alertRow, read(t, docsFile))); diff != "" {
		t.Errorf("(-rules +docs):\n%s", diff)
	}
}

func TestTheDocsListTheEnginesReasons(t *testing.T) {
	docs := string(read(t, docsFile))
	for _, reason := range placement.Reasons() {
		if reason.Name() == "" || !strings.Contains(docs, "`"+reason.Name()+"`") {
			t.Errorf("the docs lack the reason %q: %s", reason.Name(), reason)
		}
	}
}

// A query that took a series as it is would show it once for each replica, and anew after each change of leader.
func TestQueriesMergeTheReplicas(t *testing.T) {
	merged := regexp.MustCompile(`(?:(?:max|count)(?: by \([\w, ]+\) )?\(|sum by \([\w, ]+\) \(increase\(|unless last_over_time\()(stowage_\w+)`)
	for _, query := range append(alerts(t), panelQueries(t)...) {
		if expr := []byte(query.Expr); !slices.Equal(matches(merged, expr), matches(mentioned, expr)) {
			t.Errorf("%s: take a gauge by max, and a counter by the sum of its increase: %s", query.Alert, expr)
		}
	}
}
