// Package version says which release a binary is.
package version

import (
	"runtime/debug"
	"strings"
)

// stamped is set by the linker in `make dist`.
var stamped string

// String returns the release's version, or else the module's as the Go toolchain recorded it.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Tag returns the tag of this release's images.
func Tag() string { return TagOf(String()) }

// TagOf returns a version as an image's tag, which cannot have a plus or brackets.
func TagOf(version string) string {
	return strings.NewReplacer("+", "_", "(", "", ")", "").Replace(version)
}
