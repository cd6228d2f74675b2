// Package version says which release a binary is.
package version

import (
	"runtime/debug"
	"strings"
)

// String returns the module's version as the Go toolchain recorded it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Tag returns the version as an image's tag, which cannot have a plus or brackets.
func Tag() string { return strings.NewReplacer("+", "_", "(", "", ")", "").Replace(String()) }
