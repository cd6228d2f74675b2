// Package manual checks that the documentation's references lead somewhere.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	repository = os.DirFS("../..")
	// sources are where a page or an example may be named. The rest of a checkout holds what was built or fetched.
	sources = []string{"README.md", "CONTRIBUTING.md", "Makefile", "api", "charts", "cmd", "docs", "examples", "hack", "internal", "test"}

	listings    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpans   = regexp.MustCompile("`[^`]*`")
	links       = regexp.MustCompile(`\]\(([^)]+)\)`)
	headings    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	// mentions are paths from the repository's root, as messages, comments and commands give them.
	mentions = regexp.MustCompile(`(?:^|[^\w/])((?:docs/[\w-]+\.md(?:#[\w-]+)?|examples/[\w-]+\.\w+))`)
)

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	earlier := map[string]int{}
	for _, heading := range headings.FindAllStringSubmatch(listings.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if earlier[anchor]++; earlier[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", earlier[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// referencesIn returns what a file links or names, as paths from the root.
func referencesIn(name, text string) (targets []string) {
	for _, mention := range mentions.FindAllStringSubmatch(text, -1) {
		targets = append(targets, mention[1])
	}
	if path.Ext(name) != ".md" {
		return targets
	}
	for _, link := range links.FindAllStringSubmatch(codeSpans.ReplaceAllString(listings.ReplaceAllString(text, ""), ""), -1) {
		if target := link[1]; strings.HasPrefix(target, "#") {
			targets = append(targets, name+target)
		} else if !strings.Contains(target, "://") {
			targets = append(targets, path.Join(path.Dir(name), target))
		}
	}
	return targets
}

func resolves(tree fs.FS, target string) bool {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(tree, name)
		return err == nil
	}
	page, err := fs.ReadFile(tree, name)
	return err == nil && slices.Contains(anchorsOf(string(page)), anchor)
}

func brokenReferences(t *testing.T, tree fs.FS, roots ...string) (broken []string) {
	t.Helper()
	for _, root := range roots {
		err := fs.WalkDir(tree, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			for _, target := range referencesIn(name, string(text)) {
				if !resolves(tree, target) {
					broken = append(broken, name+" -> "+target)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return broken
}

func TestEveryReferenceResolves(t *testing.T) {
	for _, broken := range brokenReferences(t, repository, sources...) {
		t.Error(broken)
	}
}

func TestABrokenReferenceIsFound(t *testing.T) {
	tree := fstest.MapFS{
		"docs/a.md": {Data: []byte("# A\n[1](b.md#its-go-test) [2](b.md#b-1) [3](#a) [4](https://example.com/) `[5](code.md)`\n" +
			"[6](c.md) [7](b.md#comment) [8](#b)\n```sh\ncat examples/gone.yaml\n```")},
		"docs/b.md": {Data: []byte("# B\n## It's `go test`\n## B\n```sh\n# comment\n```")},
		"main.go":   {Data: []byte("// See docs/a.md, and docs/b.md#a.")},
	}
	want := []string{
		"docs/a.md -> examples/gone.yaml", "docs/a.md -> docs/c.md", "docs/a.md -> docs/b.md#comment", "docs/a.md -> docs/a.md#b", "main.go -> docs/b.md#a",
	}
	if diff := cmp.Diff(want, brokenReferences(t, tree, ".")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme, err := fs.ReadFile(repository, "README.md")
	pages, _ := fs.Glob(repository, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages, and %v", len(pages), err)
	}
	listed := referencesIn("README.md", string(readme))
	for _, page := range pages {
		if !slices.Contains(listed, page) {
			t.Errorf("README.md does not link %s", page)
		}
	}
}
