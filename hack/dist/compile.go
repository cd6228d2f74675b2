package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"
)

// binaries is a folder of one platform's programs.
type binaries struct {
	platform platform
	dir      string
}

func compile(ctx context.Context, p platform, s stamp, dir string, programs []string) (binaries, error) {
	kubernetes, err := output(ctx, nil, "go", "list", "-m", "-f={{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return binaries{}, err
	}
	args := []string{"build", "-o", dir + "/", "-ldflags=" + linkerFlags(s.version, kubernetes)}
	_, err = output(ctx, p.environment(), "go", append(args, packages(programs)...)...)
	return binaries{p, dir}, err
}

// linkerFlags stamp Kubernetes too, or the scheduler would log and export v0.0.0-master as its version.
func linkerFlags(stowage, kubernetes string) string {
	const base = "-X k8s.io/component-base/version."
	major, minor, _ := strings.Cut(strings.TrimPrefix(semver.MajorMinor(kubernetes), "v"), ".")
	return strings.Join([]string{
		"-s -w -X stowage.dev/stowage/internal/version.stamped=" + stowage,
		base + "gitVersion=" + kubernetes, base + "gitMajor=" + major, base + "gitMinor=" + minor, base + "gitCommit=",
	}, " ")
}

func packages(programs []string) (paths []string) {
	for _, program := range programs {
		paths = append(paths, "./cmd/"+program)
	}
	return paths
}

// install adds programs to a tree, with the licences that must go with them.
func (b binaries) install(ctx context.Context, files tree, binDir, docDir string, programs []string) error {
	for _, program := range programs {
		if err := files.copy(path.Join(binDir, program), filepath.Join(b.dir, program)); err != nil {
			return err
		}
	}
	notices, err := thirdPartyLicences(ctx, b.platform, packages(programs))
	if err != nil {
		return err
	}
	files.write(path.Join(docDir, "THIRD_PARTY_LICENSES"), notices)
	return files.copy(path.Join(docDir, "LICENSE"), "LICENSE")
}

// output runs a program with more variables, and returns what it prints.
func output(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), nil
}
