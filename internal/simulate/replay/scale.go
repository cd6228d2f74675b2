package replay

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/whatif"
)

// scaling is what a run keeps between its calls of the autoscaler.
type scaling struct {
	history decide.History
	scanned time.Time
	// unneeded is the last scan's verdict, which stands unless it is stale.
	unneeded []decide.Removal
	stale    bool
	// newlyRefused is set if a pod has begun to wait since the last purchase was considered.
	newlyRefused bool
}

// nextScan returns the first multiple of the scan interval that has neither passed nor been used.
func (r *run) nextScan() time.Time {
	at := r.now.Add(-(r.now.Sub(r.start) % decide.DefaultScanInterval))
	if at.Before(r.now) || at.Equal(r.scanned) {
		return at.Add(decide.DefaultScanInterval)
	}
	return at
}

// autoscale buys as soon as a pod is refused, and looks at everything at each scan.
func (r *run) autoscale(ctx context.Context) error {
	scan := r.nextScan().Equal(r.now)
	if r.newlyRefused || scan && r.stale {
		if err := r.grow(ctx); err != nil {
			return err
		}
	}
	if !scan {
		return nil
	}
	r.scanned = r.now
	if r.stale {
		var err error
		if r.unneeded, err = r.scaler.unneeded(ctx, r.world()); err != nil {
			return err
		}
		r.stale = r.markUnneeded()
	}
	if len(r.unneeded) == 0 {
		return nil
	}
	return r.drain(ctx, decide.Due(r.world(), r.unneeded, r.timers, r.history, r.now))
}

func (r *run) world() decide.World {
	world := decide.World{Snapshot: &whatif.Snapshot{}, Scratch: r.scratch, Groups: make([]decide.Group, len(r.groups))}
	for i, g := range r.groups {
		world.Groups[i] = g.Group
	}
	for _, n := range r.nodes {
		g := &world.Groups[n.group]
		if g.Size++; !n.up {
			g.Coming++
			continue
		}
		g.Nodes = append(g.Nodes, n.Name)
		world.Add(n.Node)
		world.Add(n.inventory)
	}
	for _, p := range r.pods {
		if p.bound != nil {
			world.Add(p.bound)
		} else {
			world.Add(p.pending)
		}
	}
	return world
}

func (r *run) grow(ctx context.Context) error {
	r.newlyRefused = false
	var waiting []*corev1.Pod
	for _, p := range r.pods {
		if p.bound == nil {
			waiting = append(waiting, p.pending)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	purchases, err := r.scaler.grow(ctx, r.world(), waiting)
	for _, purchase := range purchases {
		at := slices.IndexFunc(r.groups, func(g group) bool { return g.Name == purchase.Group })
		for range purchase.Nodes {
			r.order(at, r.groups[at].boot)
		}
		r.NodesBought, r.history.Added = r.NodesBought+purchase.Nodes, r.now
	}
	return err
}

// markUnneeded taints those nodes and no others, and reports whether any changed.
func (r *run) markUnneeded() (changed bool) {
	for _, n := range r.nodes {
		_, marked := decide.MarkedSince(n.Node)
		if marked == slices.ContainsFunc(r.unneeded, func(u decide.Removal) bool { return u.Node == n.Name }) {
			continue
		}
		n.Node = new(*n.Node)
		if n.Spec.Taints = r.groups[n.group].Template.Taints; !marked {
			n.Spec.Taints = append(slices.Clip(n.Spec.Taints), decide.Mark(r.now))
		}
		r.cluster.AddNode(n.Node, n.inventory)
		changed = true
	}
	return changed
}

// drain takes no time. The scheduler, not the autoscaler, says where the pods go.
func (r *run) drain(ctx context.Context, due []decide.Removal) error {
	var evicted []*pod
	for _, removal := range due {
		for _, bound := range removal.Moves {
			p, err := r.evict(bound)
			if err != nil {
				return err
			}
			evicted = append(evicted, p)
		}
		if err := r.remove(removal.Node); err != nil {
			return err
		}
		r.history.Deleted, r.end, r.stale = r.now, r.now, true
	}
	for _, p := range evicted {
		if err := r.place(ctx, p); err != nil {
			return err
		}
	}
	if r.newlyRefused {
		return r.grow(ctx)
	}
	return nil
}
