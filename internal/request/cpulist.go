package request

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
)

// maxCPUDigits is that of the schemas' pattern for a CPU list.
const maxCPUDigits = 4

// ParseCPUs reads a Linux CPU list that is not empty. Unlike [cpuset.Parse] it
// does not set out to build 0-99999999999, or 0-9999 each time that it is repeated.
func ParseCPUs(list string) (cpuset.CPUSet, error) {
	type span struct{ first, last int }
	var spans []span
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		switch s := (span{cpuNumber(from), cpuNumber(to)}); {
		case s.first < 0 || s.last < 0:
			return cpuset.New(), fmt.Errorf("%.60q is not a CPU list such as 4-7,10", list)
		case s.first > s.last:
			return cpuset.New(), fmt.Errorf("invalid range %q; write the lower CPU first", item)
		default:
			spans = append(spans, s)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var cpus []int
	next := 0
	for _, s := range spans {
		for next = max(next, s.first); next <= s.last; next++ {
			cpus = append(cpus, next)
		}
	}
	return cpuset.New(cpus...), nil
}

// cpuNumber is -1 for what is none.
func cpuNumber(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || len(text) > maxCPUDigits {
		return -1
	}
	return int(n)
}
