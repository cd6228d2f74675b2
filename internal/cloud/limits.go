package cloud

// Limits bound the whole cluster, nodes outside any group included. Nothing is
// bought beyond a maximum or removed below a minimum; neither makes anything
// happen by itself. The zero value has no limits.
type Limits struct {
	Cores     *Range
	MemoryGiB *Range
	GPUs      []GPULimit
	// MaxNodes is 0 for no limit.
	MaxNodes int
}

// Range includes both ends.
type Range struct{ Min, Max int64 }

// GPULimit bounds the cards of the models that a name matches, as names match in a pod's annotation.
type GPULimit struct {
	Model string
	Range
}
