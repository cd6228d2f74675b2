// Command stowage-control is the part of Stowage that runs in a cluster.
package main

import (
	"os"

	"stowage.dev/stowage/internal/control"
)

func main() { os.Exit(control.Main(os.Args[1:])) }
