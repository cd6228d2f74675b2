package step

// Room answers for the cluster. It remembers its answers: each pod that it lets
// in takes its place for the rest of the step.
type Room interface {
	// Admit asks whether the API server would take one more pod, whether or not it fits.
	Admit(revision string) *Shortfall
	// Seat finds a place for one more pod: one that is free, or else that of the
	// Rollout's own leaving pods, or else that of the fewest candidates, of which
	// no more than budget may be serving. Earlier candidates are taken first.
	Seat(revision string, candidates []Candidate, budget int) (Seat, *Shortfall)
	// Grow finds a place on a node that a group would add.
	Grow(revision string) (Seat, bool)
	// Leave says that the pod is going. If it has no node and holds none, it stops counting at once.
	Leave(*Pod)
}

// Candidate is an old pod that could make room.
type Candidate struct {
	*Pod
	Serving bool
}

// Seat is a place for a new pod.
type Seat struct {
	// Victims have to be removed. The Room takes them to be leaving.
	Victims []*Pod
	// Hold is set if the place is not free yet.
	Hold *Hold
	// Contested says that waiting pods would take it if it were not held.
	Contested bool
	// Group is set if the place is on a node that this group has yet to add.
	Group string
	// NotYet says that the pod can be created only once others have gone.
	NotYet bool
}

// Shortfall is why there is no place.
type Shortfall struct {
	Kind ShortfallKind
	// Message completes "a new pod".
	Message string
	// Remedy, if set, replaces the usual advice for the Kind. It completes "To go on,".
	Remedy string
	// Needs is how many serving pods would have to go, or 0 if that would not help.
	Needs int
	// WorthQueueing says that a pending pod would gain a turn at the next free
	// room, or could preempt others for it.
	WorthQueueing bool
	// MustNotQueue says that it would not just wait: it might preempt the old pods, whatever the budget.
	MustNotQueue bool
}

// ShortfallKind says who refuses a pod.
type ShortfallKind uint8

// The kinds.
const (
	// NoRoom is the scheduler. Such a pod can be created, and would wait.
	NoRoom ShortfallKind = iota
	// OverQuota is a ResourceQuota.
	OverQuota
	// Refused is any other part of admission.
	Refused
	// Passing is a refusal that is likely to end by itself.
	Passing
)
