// Package version says which release a binary is.
package version

import "runtime/debug"

// String returns the module's version as the Go toolchain recorded it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
