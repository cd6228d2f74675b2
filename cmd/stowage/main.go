// Command stowage is what a person runs: the sandbox, the simulator, and views of a cluster.
package main

import (
	"os"

	"stowage.dev/stowage/internal/cli"
)

func main() { os.Exit(cli.Main()) }
