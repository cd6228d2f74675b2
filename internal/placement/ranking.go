package placement

import (
	"container/heap"
	"slices"
)

// ranking is classes as a heap, with the lowest grade on top. Those that have
// died are dropped when they surface.
type ranking struct {
	entries entries
	seen    int // classes with a lower serial have been considered
}

type entry struct {
	grade    int64
	tieBreak float64
	class    *class
}

func (r *ranking) push(e entry) {
	r.entries = append(r.entries, e)
	heap.Fix(&r.entries, len(r.entries)-1)
}

func (r *ranking) pop() entry {
	top, last := r.entries[0], len(r.entries)-1
	r.entries[0], r.entries[last] = r.entries[last], entry{}
	if r.entries = r.entries[:last]; last > 0 {
		heap.Fix(&r.entries, 0)
	}
	return top
}

// prune drops the dead once they must be the majority.
func (r *ranking) prune(living int) {
	if len(r.entries) > 2*living {
		r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return e.class.dead() })
		heap.Init(&r.entries)
	}
}

// walk yields the members of the classes in order, and leaves the ranking whole.
func (r *ranking) walk(yield func(string) bool) {
	var passed []entry
	defer func() {
		for _, e := range passed {
			r.push(e)
		}
	}()
	for len(r.entries) > 0 {
		for _, name := range r.entries[0].class.members {
			if !yield(name) {
				return
			}
		}
		if e := r.pop(); !e.class.dead() {
			passed = append(passed, e)
		}
	}
}

// entries implements [heap.Interface]. A ranking does without Push and Pop,
// which allocate.
type entries []entry

func (e *entries) Len() int      { return len(*e) }
func (e *entries) Swap(i, j int) { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }
func (e *entries) Push(x any)    { *e = append(*e, x.(entry)) }

func (e *entries) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (e *entries) Less(i, j int) bool {
	a, b := &(*e)[i], &(*e)[j]
	if a.grade != b.grade {
		return a.grade < b.grade
	}
	if a.tieBreak != b.tieBreak {
		return a.tieBreak < b.tieBreak
	}
	return a.class.serial < b.class.serial
}
