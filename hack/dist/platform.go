package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/manifests"
)

const (
	cliProgram    = "stowage"
	launchProgram = "stowage-launch"
)

type platform struct{ os, arch string }

var (
	host      = platform{runtime.GOOS, runtime.GOARCH}
	supported = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
)

// parsePlatforms checks each one's compiler too, since the platform before it may take a quarter of an hour.
func parsePlatforms(list string) (platforms []platform, _ error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		p := host
		if word != "host" {
			p.os, p.arch, _ = strings.Cut(word, "/")
		}
		if !slices.Contains(supported, p) {
			return nil, fmt.Errorf("PLATFORMS has %q; choose from %v and host", word, supported)
		}
		if err := p.checkCompiler(); err != nil {
			return nil, err
		}
		if !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	if len(platforms) == 0 {
		return nil, errors.New("PLATFORMS is empty; give at least one, such as host")
	}
	return platforms, nil
}

func (p platform) String() string { return p.os + "/" + p.arch }
func (p platform) suffix() string { return p.os + "_" + p.arch }
func (p platform) isLinux() bool  { return p.os == "linux" }

// triplet is what GNU tools and Debian call a Linux platform.
func (p platform) triplet() string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[p.arch] + "-linux-gnu"
}

func (p platform) programs() []string {
	programs := []string{cliProgram, string(manifests.ControlProgram)}
	if p.isLinux() {
		programs = append(programs, string(manifests.AgentProgram), launchProgram)
	}
	return programs
}

// compiler is the command that compiles C for a Linux platform.
func (p platform) compiler() []string {
	usual := p.triplet() + "-gcc"
	if p == host {
		usual = cmp.Or(strings.TrimSpace(os.Getenv("CC")), "gcc")
	}
	return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv(p.compilerVariable())), usual))
}

func (p platform) compilerVariable() string { return "CC_FOR_" + p.suffix() }

func (p platform) checkCompiler() error {
	if !p.isLinux() {
		return nil
	}
	if _, err := exec.LookPath(p.compiler()[0]); err != nil {
		return fmt.Errorf("the agent needs a C compiler for %s; install it, name another in $%s, or leave the platform out of PLATFORMS: %w", p, p.compilerVariable(), err)
	}
	return nil
}

// environment is for the go command. On the host it comes to Go's defaults, so the build cache is shared.
func (p platform) environment() []string {
	env := []string{"GOOS=" + p.os, "GOARCH=" + p.arch}
	if p.isLinux() {
		// Without cgo the agent builds all the same, and cannot read a card.
		env = append(env, "CGO_ENABLED=1", "CC="+strings.Join(p.compiler(), " "))
	}
	return env
}
