package manifests

import (
	"cmp"
	"strings"
)

// LocalRegistry is where the release's archives say that their images are from.
// It stands for images that were loaded onto the nodes, and that no public registry can stand in for.
const LocalRegistry = "localhost"

// Program is the name of an image, and of the program in it, which is on the image's PATH.
type Program string

// The programs that run in a cluster.
const (
	ControlProgram Program = "stowage-control"
	AgentProgram   Program = "stowage-agent"
)

// Image returns the reference of a version's image. The registry may be empty.
func (p Program) Image(registry, version string) string {
	return cmp.Or(registry, LocalRegistry) + "/" + string(p) + ":" + version
}

// Split undoes Image. It reports false for the image of any other program.
func (p Program) Split(image string) (registry, version string, ok bool) {
	registry, version, ok = strings.Cut(image, "/"+string(p)+":")
	return registry, version, ok && registry != "" && version != ""
}
