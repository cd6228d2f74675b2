package input

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Limits, all well above real use. docs/files.md states them.
const (
	maxFileMiB  = 256
	maxTotalMiB = 1024

	maxGroups = 1000
	maxNodes  = 100_000
	maxCards  = 1_000_000
	maxPods   = 1_000_000
	// MaxDeclaredPods is all that a large cluster holds.
	MaxDeclaredPods = 150_000

	maxMilliCPU  = 100_000 * 1000
	maxMemoryMiB = 1 << 30
	maxNUMANodes = 1024

	// maxSeconds leaves room for Unix times, but not for milliseconds taken for seconds.
	maxSeconds    = 1 << 32
	maxTraceYears = 10
	// MaxWait bounds a node's boot, and the time for which an unneeded one is kept.
	MaxWait = 24 * time.Hour
)

// checkAmounts refuses what is negative, or so large that sums could overflow.
func checkAmounts(d document, list corev1.ResourceList, path ...string) error {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount, most := list[name], int64(maxMemoryMiB<<20)
		if name == corev1.ResourceCPU {
			most = maxMilliCPU / 1000
		}
		switch at := func() Position { return d.at(append(slices.Clip(path), string(name))...) }; {
		case amount.Sign() < 0:
			return at().errorf("%s is %s; it cannot be negative", name, &amount)
		case amount.CmpInt64(most) > 0:
			return at().errorf("%s is %s, more than any node has; check its unit", name, &amount)
		}
	}
	return nil
}
