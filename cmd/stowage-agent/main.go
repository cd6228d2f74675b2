// Command stowage-agent is the part of Stowage that runs on every node.
package main

import (
	"context"
	"os"

	"k8s.io/klog/v2"

	"stowage.dev/stowage/internal/agent"
	"stowage.dev/stowage/internal/agent/cards/nvidia"
	"stowage.dev/stowage/internal/exit"
)

func main() {
	root := agent.New()
	root.AddCommand(nvidia.NewCommand())
	code := exit.Report(exit.Execute(context.Background(), root))
	klog.Flush()
	os.Exit(code)
}
