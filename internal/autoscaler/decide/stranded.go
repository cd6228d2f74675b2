package decide

import "stowage.dev/stowage/internal/placement"

// stranded returns the idle GPU of a new node, in cards, that more pods like
// its own could not use, for lack of CPU or memory beside it. The
// smallest node that fits often has some, and nothing will ever run there.
func stranded(empty, loaded *placement.Node) float64 {
	var idle, used float64
	for i := range loaded.Cards {
		left := loaded.Cards[i].Remainder()
		idle, used = idle+float64(left), used+float64(empty.Cards[i].Remainder()-left)
	}
	usable := idle
	for _, r := range [][2]int64{{empty.Free.MilliCPU, loaded.Free.MilliCPU}, {empty.Free.MemoryBytes, loaded.Free.MemoryBytes}} {
		if taken := r[0] - r[1]; taken > 0 {
			usable = min(usable, used*float64(r[1])/float64(taken))
		}
	}
	return (idle - usable) / placement.WholeCard
}
