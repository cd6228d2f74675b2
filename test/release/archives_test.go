//go:build release

package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	command(dir, "tar", "-xf", dist(t, archive)).run(t)
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func TestEveryFileHasItsChecksum(t *testing.T) {
	t.Parallel()
	checked := command(dist(t, "."), "sha256sum", "--check", "--strict", "SHA256SUMS").run(t)
	files, err := os.ReadDir(distDir)
	must(t, err)
	for _, file := range files {
		if file.Name() != "SHA256SUMS" {
			wantText(t, checked, file.Name()+": OK")
		}
	}
}

func TestTheArchiveIsStampedAndRunsTheDemo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(unpack(t, archiveName+".tar.gz"), archiveName)
	for _, program := range []string{"stowage", "stowage-control", "stowage-agent"} {
		wantText(t, command(dir, "./"+program, "--version").run(t), program+" version "+version)
	}
	kubernetes := command(checkout, "go", "list", "-m", "-f={{.Version}}", "k8s.io/kubernetes").run(t)
	wantText(t, command(dir, "./stowage-control", "scheduler", "--version").run(t), "Kubernetes "+kubernetes)
	wantText(t, command(dir, "./stowage-control", "operator", "--help").run(t), "localhost/stowage-control:"+tag)
	wantText(t, read(t, dir, "LICENSE"), "Apache License")
	wantText(t, read(t, dir, "THIRD_PARTY_LICENSES"), "k8s.io/kubernetes@"+kubernetes+"/LICENSE", "github.com/NVIDIA/go-nvml@", "/NOTICE")

	runsTheDemo(t, filepath.Join(dir, "stowage"))
}

func TestTheChartNamesTheReleasesImages(t *testing.T) {
	t.Parallel()
	chartVersion := strings.TrimPrefix(version, "v")
	dir := filepath.Join(unpack(t, "stowage-"+chartVersion+".tgz"), "stowage")
	wantText(t, "\n"+read(t, dir, "Chart.yaml"), "\nversion: "+chartVersion+"\n", "\nappVersion: "+tag+"\n", "\nname: stowage\n")
	command(checkout, "diff", "--recursive", "--exclude=Chart.yaml", "charts/stowage", dir).run(t)
}
