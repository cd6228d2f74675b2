//go:build release

// Package release tests what a user gets: the results of `make dist`, `make push`
// and `go install`, away from the checkout. `make test-release` runs it, on Linux.
package release

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const (
	checkout = "../.."
	// The plus is what a tag cannot have.
	version, tag = "v1.2.3-rc.1+test", "v1.2.3-rc.1_test"
	archiveName  = "stowage_" + tag + "_" + runtime.GOOS + "_" + runtime.GOARCH
)

var distDir string

func TestMain(m *testing.M) {
	var err error
	if distDir, err = os.MkdirTemp("", "stowage-release-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(distDir)
	m.Run()
}

var makeDist = sync.OnceValue(func() error {
	_, err := command(checkout, "make", "dist", "DIST="+distDir, "VERSION="+version, "PLATFORMS=host").try()
	return err
})

// dist returns the path of one of the release's files. The first call builds them.
func dist(t *testing.T, name string) string {
	t.Helper()
	must(t, makeDist())
	return filepath.Join(distDir, name)
}

type process struct{ *exec.Cmd }

func command(dir, program string, args ...string) process {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return process{cmd}
}

func (p process) with(env ...string) process {
	p.Env = append(p.Environ(), env...)
	return p
}

// try returns the standard output. The error has the rest.
func (p process) try() (string, error) {
	var stderr bytes.Buffer
	p.Stderr = &stderr
	stdout, err := p.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", p.Cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func (p process) run(t *testing.T) string {
	t.Helper()
	stdout, err := p.try()
	must(t, err)
	return stdout
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%.4000s", want, text)
		}
	}
}

// runsTheDemo gives the program an empty folder, an empty home, and nothing on the PATH.
func runsTheDemo(t *testing.T, program string) {
	t.Helper()
	dir, home := t.TempDir(), t.TempDir()
	stowage := func(args ...string) process {
		p := command(dir, program, args...)
		p.Env = []string{"HOME=" + home, "PATH=" + home}
		return p
	}
	t.Cleanup(func() { stowage("down").run(t) })
	wantText(t, stowage("up", "--demo", "--detach").run(t), "The sandbox is ready", "█ speech-")
}
