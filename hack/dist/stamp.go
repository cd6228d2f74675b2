package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"stowage.dev/stowage/internal/version"
)

var epoch = time.Unix(0, 0).UTC()

// stamp says which release is being built.
type stamp struct {
	version string
	// commit is empty outside a git checkout.
	commit string
	// time is the commit's, so that building again gives the same files.
	time time.Time
}

// newStamp describes the checkout in dir. The version may be empty.
func newStamp(ctx context.Context, dir, given string) (stamp, error) {
	if given != "" && !isVersion(given) {
		return stamp{}, fmt.Errorf("VERSION is %q; give a semantic version with its v, such as v0.1.0 or v0.2.0-rc.1", given)
	}
	git := func(args ...string) (string, error) {
		return output(ctx, nil, "git", append([]string{"-C", dir}, args...)...)
	}
	s := stamp{version: given, time: epoch}
	head, err := git("log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil && given == "" {
		return stamp{}, fmt.Errorf("git cannot tell the version, so give one, such as VERSION=v0.1.0: %w", err)
	} else if err != nil {
		return s, nil //nolint:nilerr // An unpacked source archive needs no more than a version.
	}
	commit, committed, _ := strings.Cut(head, " ")
	seconds, err := strconv.ParseInt(committed, 10, 64)
	if err != nil {
		return stamp{}, fmt.Errorf("reading the commit's time: %w", err)
	}
	s.commit, s.time = commit, time.Unix(seconds, 0).UTC()
	if given == "" {
		s.version, err = s.derive(git)
	}
	return s, err
}

// derive names the commit as Go does, so that a CLI from `go install` asks for the images that were built from its commit.
func (s stamp) derive(git func(...string) (string, error)) (string, error) {
	here, err := git("tag", "--points-at=HEAD")
	if err != nil {
		return "", err
	}
	earlier, err := git("tag", "--merged=HEAD")
	if err != nil {
		return "", err
	}
	changes, err := git("status", "--porcelain")
	if err != nil {
		return "", err
	}
	derived := highest(here)
	if derived == "" {
		derived = module.PseudoVersion("", highest(earlier), s.time, s.commit[:12])
	}
	if changes != "" {
		derived += "+dirty"
	}
	return derived, nil
}

func highest(tags string) (found string) {
	for tag := range strings.FieldsSeq(tags) {
		if tag == semver.Canonical(tag) && semver.Compare(tag, found) > 0 {
			found = tag
		}
	}
	return found
}

// isVersion refuses the short forms that Go takes and Helm does not.
func isVersion(v string) bool { return v == semver.Canonical(v)+semver.Build(v) }

func (s stamp) tag() string { return version.TagOf(s.version) }

// chartVersion has no v, as Helm wants it.
func (s stamp) chartVersion() string { return strings.TrimPrefix(s.version, "v") }
