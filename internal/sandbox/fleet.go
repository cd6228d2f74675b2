package sandbox

import (
	_ "embed"
	"strings"
	"time"

	"stowage.dev/stowage/internal/input"
)

//go:embed nodes.yaml
var defaultNodes string

// demoProfile is that of examples/pools.yaml, which can so be applied after the demo.
const demoProfile = `---
apiVersion: stowage.dev/v1alpha1
kind: CPUProfile
metadata: {name: t4}
spec:
  nodeSelector: {matchLabels: {stowage.dev/node-group: t4}}
  pools:
  - {name: default, type: Default}
  - {name: misc, type: Shared, cores: 2}
  - {name: radio, type: Exclusive, cores: 8}
`

// DefaultFleet returns the nodes of a sandbox that was given none.
func DefaultFleet() (*input.Fleet, error) { return fleetOf(defaultNodes) }

// DemoFleet is [DefaultFleet] with CPU pools on the T4 nodes, and room for more of those.
func DemoFleet() (*input.Fleet, error) {
	fleet, err := fleetOf(defaultNodes + demoProfile)
	if err == nil {
		fleet.Groups[0].Max, fleet.Groups[0].BootTime = 8, 2*time.Second
	}
	return fleet, err
}

func fleetOf(text string) (*input.Fleet, error) {
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(text))
	return fleet, err
}
