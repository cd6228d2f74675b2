package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTheVersionIsWhatGoCallsTheCommit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("This needs git.")
	}
	dir := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	t.Setenv("GIT_COMMITTER_DATE", "2026-03-04T05:06:07+01:00")
	git := func(args ...string) {
		_, err := output(t.Context(), nil, "git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@stowage.example"}, args...)...)
		must(t, err)
	}
	check := func(given, want string) {
		t.Helper()
		s, err := newStamp(t.Context(), dir, given)
		must(t, err)
		if want = strings.ReplaceAll(want, "COMMIT", fmt.Sprintf("%.12s", s.commit)); s.version != want {
			t.Errorf("got %s, want %s", s.version, want)
		}
	}

	_, err := newStamp(t.Context(), dir, "")
	wantError(t, err, "give one, such as VERSION=")
	check("v0.3.0", "v0.3.0")

	git("init")
	git("commit", "--allow-empty", "--message=First")
	check("", "v0.0.0-20260304040607-COMMIT")
	for _, tag := range []string{"v0.9.0", "v0.10.0", "v1", "nightly"} {
		git("tag", tag)
	}
	check("", "v0.10.0")
	git("commit", "--allow-empty", "--message=Second")
	check("", "v0.10.1-0.20260304040607-COMMIT")
	must(t, os.WriteFile(filepath.Join(dir, "new"), nil, 0o644))
	check("", "v0.10.1-0.20260304040607-COMMIT+dirty")
	check("v0.11.0", "v0.11.0")
}

func TestBadInputIsRefusedBeforeAnyWork(t *testing.T) {
	t.Setenv("CC_FOR_linux_arm64", "no-such-cc")
	for _, c := range [][2]string{
		{"build --platforms=darwin/arm64 --version=0.1.0", "with its v"},
		{"build --platforms=darwin/arm64 --version=v0.1", "a semantic version"},
		{"build --platforms=windows/amd64", "choose from [linux/amd64"},
		{"build --platforms=,", "PLATFORMS is empty"},
		{"build --platforms=darwin/arm64,linux/arm64", "a C compiler for linux/arm64"},
		{"push", `REGISTRY is ""`},
		{"push --registry=team", "give a host"},
		{"push --registry=https://registry.example", "without a scheme"},
		{"push --registry=registry.example/", "a last slash"},
		{"push --registry=registry.example/Team", "give a host"},
		{"push --registry=registry.example:5000/team", "run `make dist` first"},
	} {
		dir := filepath.Join(t.TempDir(), "dist")
		cmd := newCommand()
		cmd.SetArgs(append(strings.Fields(c[0]), "--dir", dir))
		wantError(t, cmd.ExecuteContext(t.Context()), c[1])
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s has made its folder", c[0])
		}
	}
}

func folderOf(t *testing.T, names ...string) folder {
	t.Helper()
	f := folder(t.TempDir())
	for _, name := range names {
		must(t, os.WriteFile(f.path(name), []byte(name), 0o644))
	}
	return f
}

func TestAReleaseReplacesTheLastAndNothingElse(t *testing.T) {
	dir := folderOf(t, "stowage-notes.txt")
	must(t, dir.replaceWith(folderOf(t, "stowage_v1.tar.gz")))
	must(t, dir.replaceWith(folderOf(t, "stowage_v2.tar.gz")))
	got, _ := filepath.Glob(dir.path("*"))
	if want := []string{dir.path(checksumsFile), dir.path("stowage-notes.txt"), dir.path("stowage_v2.tar.gz")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	foreign := folderOf(t, "debian.iso")
	must(t, os.WriteFile(foreign.path(checksumsFile), []byte("0123  debian.iso\n"), 0o644))
	wantError(t, foreign.replaceWith(folderOf(t)), "give another folder")
}

func TestOnlyWhatWasBuiltIsPushed(t *testing.T) {
	dir := folderOf(t)
	must(t, dir.replaceWith(folderOf(t, "stowage_v1_darwin_arm64.tar.gz", "stowage-1.tgz")))
	_, err := readUploads(dir, "registry.example", t.TempDir())
	wantError(t, err, "has no images")

	const image = "stowage-agent_v1" + imageSuffix
	must(t, dir.replaceWith(folderOf(t, image)))
	must(t, dir.create(image, func(io.Writer) error { return nil }))
	_, err = readUploads(dir, "registry.example", t.TempDir())
	wantError(t, err, "does not match its checksum")
}

func TestAnArchiveDoesNotDependOnWhenOrByWhomItsFilesWereMade(t *testing.T) {
	pack := func(source folder) []byte {
		var packed bytes.Buffer
		files := tree{}
		must(t, files.copy("a/b", string(source)))
		must(t, files.writeTarGz(&packed, epoch))
		return packed.Bytes()
	}
	one, other := folderOf(t, "x", "y", "z"), folderOf(t, "z", "y", "x")
	must(t, os.Chmod(other.path("x"), 0o600))
	must(t, os.Chtimes(other.path("y"), epoch, epoch))
	if !bytes.Equal(pack(one), pack(other)) {
		t.Error("the archives differ")
	}
	must(t, os.Chmod(other.path("x"), 0o700))
	if bytes.Equal(pack(one), pack(other)) {
		t.Error("a program is packed as a plain file")
	}
}
