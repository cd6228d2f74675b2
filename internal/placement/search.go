package placement

import (
	"cmp"
	"slices"
)

const (
	// maxSteps bounds the search. Fitting several containers is bin packing,
	// and one odd pod must not stall the scheduler.
	maxSteps = 10_000
	// maxCompared is how many ways to fit a pod on one node are priced.
	maxCompared = 32
)

// search finds cards for all the containers of a pod on one node. It
// backtracks over the containers that keep running, and adds the init
// containers last: these never meet, so no choice for one can hinder another.
//
// The zero value is ready, and a search reuses its memory from run to run.
type search struct {
	node   *Node
	demand *Demand
	model  CostModel
	// homes, if set before a run, confines each container to a NUMA node's cards.
	homes []int

	cards   []int  // positions in node.Cards of those the pod may use, fullest first
	lasting []int  // the containers that keep running, largest first
	spans   []span // by container
	phases  int
	loads   []Load // the pod's use of cards[c] in phase p, at c*phases+p
	picks   []int  // indexes into cards, container after container
	offsets []int  // by container: where its picks start

	steps, found int
	charge       Usage
	after        Node // the node with the picks booked
	best         []int
	bestCost     float64
}

// run reports whether the pod's shares fit. With a model it leaves the cost of
// the node after the cheapest fit in bestCost; without, it takes the first.
func (s *search) run(n *Node, d *Demand, model CostModel) bool {
	s.node, s.demand, s.model, s.steps, s.found = n, d, model, 0, 0
	if n.Plugin.Present && d.WantsCards() {
		// A plugin's cards are of no use to shares, so taking one wastes that much less.
		s.bestCost = -float64(d.pluginCharge() / OneCard)
		return checkPlugin(n, d) == nil
	}
	for _, c := range d.Containers {
		if !hasCardsFor(n, c.Share, &d.Selector) {
			return false
		}
	}
	s.prepare()
	if len(s.lasting) <= 1 || s.enoughInTotal() {
		s.placeLasting(0)
	}
	return s.found > 0
}

func (s *search) prepare() {
	all, containers := s.node.Cards, s.demand.Containers
	s.cards = s.cards[:0]
	for i := range all {
		if all[i].Healthy && all[i].Booked.Percent < WholeCard && s.demand.accepts(&all[i]) {
			s.cards = append(s.cards, i)
		}
	}
	slices.SortStableFunc(s.cards, func(a, b int) int { return fullerCard(&all[a], &all[b]) })

	s.lasting, s.offsets = s.lasting[:0], s.offsets[:0]
	picks := 0
	for i, c := range containers {
		if c.Role != Init {
			s.lasting = append(s.lasting, i)
		}
		s.offsets = append(s.offsets, picks)
		picks += c.Share.Cards
	}
	slices.SortStableFunc(s.lasting, func(a, b int) int {
		memory := all[s.cards[0]].MemoryMiB
		x, y := containers[a].Share, containers[b].Share
		return cmp.Or(cmp.Compare(y.sizeOn(memory), x.sizeOn(memory)), cmp.Compare(y.Cards, x.Cards))
	})
	s.spans, s.phases = appendSpans(s.spans[:0], containers)
	s.picks = zeroed(s.picks, picks)
	s.loads = zeroed(s.loads, len(s.cards)*s.phases)
}

// enoughInTotal settles at once the hopeless cases that would take longest.
func (s *search) enoughInTotal() bool {
	var free, need Load
	for c := range s.cards {
		free = free.plus(s.card(c).Free().max(Load{}))
	}
	for _, container := range s.lasting {
		least := s.need(0, container)
		for c := range s.cards {
			on := s.need(c, container)
			least = Load{min(least.Percent, on.Percent), min(least.MemoryMiB, on.MemoryMiB)}
		}
		cards := int64(s.share(container).Cards)
		need = need.plus(Load{cards * least.Percent, cards * least.MemoryMiB})
	}
	return need.within(free)
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// fullerCard orders cards fullest first. It is 0 only for cards that no pod
// could tell apart but by their NUMA node.
func fullerCard(a, b *Card) int {
	if a.Booked.Percent != b.Booked.Percent {
		return cmp.Compare(b.Booked.Percent, a.Booked.Percent)
	}
	return cmp.Or(
		cmp.Compare(a.Free().MemoryMiB, b.Free().MemoryMiB),
		cmp.Compare(a.MemoryMiB, b.MemoryMiB),
		cmp.Compare(a.Model, b.Model),
	)
}

func (s *search) done() bool {
	return s.steps > maxSteps || s.found >= maxCompared || s.found > 0 && s.model == nil
}

// placeLasting tries every way to place lasting[rank:].
func (s *search) placeLasting(rank int) {
	if rank == len(s.lasting) {
		s.finish()
		return
	}
	from := 0
	if rank > 0 {
		// Swapping two equal containers gives nothing new, so keep them in order.
		this, previous := s.lasting[rank], s.lasting[rank-1]
		if s.share(this) == s.share(previous) && s.spans[this] == s.spans[previous] && s.home(this) == s.home(previous) {
			from = s.picksOf(s.picks, previous)[0]
		}
	}
	s.pick(rank, 0, from)
}

// pick tries every way to give lasting[rank] its nth and further cards from cards[from:].
func (s *search) pick(rank, nth, from int) {
	container := s.lasting[rank]
	picks := s.picksOf(s.picks, container)
	if nth == len(picks) {
		s.placeLasting(rank + 1)
		return
	}
	for c := from; c+len(picks)-nth <= len(s.cards) && !s.done(); c++ {
		if !s.hasRoom(c, container) || s.hasTwin(c, from) {
			continue
		}
		s.steps++
		picks[nth] = c
		s.adjust(c, container, Load.plus)
		if s.withinQuota() {
			s.pick(rank, nth+1, c+1)
		}
		s.adjust(c, container, Load.minus)
	}
}

// hasTwin reports whether a card just like cards[c] was already tried.
func (s *search) hasTwin(c, from int) bool {
	for other := c - 1; other >= from && fullerCard(s.card(other), s.card(c)) == 0; other-- {
		if slices.Equal(s.loadsOf(other), s.loadsOf(c)) && (s.homes == nil || s.card(other).NUMA == s.card(c).NUMA) {
			return true
		}
	}
	return false
}

// finish adds the init containers to a fit of the others, and records the result.
func (s *search) finish() {
	containers := s.demand.Containers
	placed := 0
	for placed < len(containers) && (containers[placed].Role != Init || s.placeInit(placed)) {
		placed++
	}
	if placed == len(containers) && s.withinQuota() {
		s.record()
	}
	for i := range placed {
		if containers[i].Role == Init {
			for _, c := range s.picksOf(s.picks, i) {
				s.adjust(c, i, Load.minus)
			}
		}
	}
}

// placeInit puts an init container on the cards where it adds least to what
// the pod holds anyway.
func (s *search) placeInit(container int) bool {
	s.steps++
	var roomy []int
	for c := range s.cards {
		if s.hasRoom(c, container) {
			s.adjust(c, container, Load.plus)
			if s.withinQuota() {
				roomy = append(roomy, c)
			}
			s.adjust(c, container, Load.minus)
		}
	}
	picks := s.picksOf(s.picks, container)
	if len(roomy) < len(picks) {
		return false
	}
	added := func(c int) Amount {
		during, memory := s.loadsOf(c)[s.spans[container].first].plus(s.need(c, container)), s.card(c).MemoryMiB
		return max(0, during.Charge(memory)-s.peak(c).Charge(memory))
	}
	slices.SortStableFunc(roomy, func(a, b int) int { return cmp.Compare(added(a), added(b)) })
	copy(picks, roomy)
	for _, c := range picks {
		s.adjust(c, container, Load.plus)
	}
	return true
}

// withinQuota checks the picks so far. Further picks can only add to the charge.
func (s *search) withinQuota() bool {
	if s.demand.Allowance == nil || !s.demand.WantsCards() {
		return true
	}
	s.charge = s.charge[:0]
	for c := range s.cards {
		if peak, card := s.peak(c), s.card(c); peak != (Load{}) {
			s.charge.Add(card.Model, peak.Charge(card.MemoryMiB))
		}
	}
	return s.demand.Allowance.Check(s.node.Pool, s.charge) == nil
}

func (s *search) record() {
	cost := 0.0
	if s.model != nil {
		s.after.Free = s.node.Free.minus(s.demand.Resources)
		s.after.Cards = append(s.after.Cards[:0], s.node.Cards...)
		for c, position := range s.cards {
			card := &s.after.Cards[position]
			card.Booked = card.Booked.plus(s.peak(c))
		}
		cost = s.model.Cost(&s.after)
	}
	if s.found == 0 || cost < s.bestCost-costResolution {
		s.best, s.bestCost = append(s.best[:0], s.picks...), cost
	}
	s.found++
}

// grant returns the best fit of the last run.
func (s *search) grant() Grant {
	if s.node.Plugin.Present {
		return nil
	}
	var grant Grant
	for i, container := range s.demand.Containers {
		given := ContainerGrant{Name: container.Name, Role: container.Role}
		for _, c := range s.picksOf(s.best, i) {
			card := s.card(c)
			given.Cards = append(given.Cards, CardGrant{card.UUID, card.Index, card.Model, s.need(c, i)})
		}
		slices.SortFunc(given.Cards, func(a, b CardGrant) int { return cmp.Compare(a.Index, b.Index) })
		grant = append(grant, given)
	}
	return grant
}

func (s *search) home(container int) int {
	if s.homes == nil {
		return anywhere
	}
	return s.homes[container]
}

func (s *search) hasRoom(c, container int) bool {
	if home := s.home(container); home != anywhere && home != s.card(c).NUMA {
		return false
	}
	need := s.need(c, container)
	room := s.card(c).Free().minus(need)
	for _, load := range s.loadsDuring(c, container) {
		if !load.within(room) {
			return false
		}
	}
	return s.card(c).canRun(need)
}

func (s *search) adjust(c, container int, by func(Load, Load) Load) {
	need, loads := s.need(c, container), s.loadsDuring(c, container)
	for phase := range loads {
		loads[phase] = by(loads[phase], need)
	}
}

func (s *search) peak(c int) (peak Load) {
	for _, load := range s.loadsOf(c) {
		peak = peak.max(load)
	}
	return peak
}

func (s *search) card(c int) *Card           { return &s.node.Cards[s.cards[c]] }
func (s *search) share(container int) Share  { return s.demand.Containers[container].Share }
func (s *search) need(c, container int) Load { return s.share(container).On(s.card(c).MemoryMiB) }
func (s *search) loadsOf(c int) []Load       { return s.loads[c*s.phases:][:s.phases] }

func (s *search) loadsDuring(c, container int) []Load {
	return s.loadsOf(c)[s.spans[container].first : s.spans[container].last+1]
}

func (s *search) picksOf(picks []int, container int) []int {
	return picks[s.offsets[container]:][:s.share(container).Cards]
}

// span is the phases of a pod's life in which a container runs. Each init
// container has a phase of its own, and the last phase is the app's.
type span struct{ first, last int }

// appendSpans appends each container's span, and returns the number of phases.
func appendSpans(spans []span, containers []Container) (_ []span, phases int) {
	appPhase := 0
	for _, c := range containers {
		if c.Role == Init {
			appPhase++
		}
	}
	phase := 0
	for _, c := range containers {
		switch c.Role {
		case Init:
			spans = append(spans, span{phase, phase})
			phase++
		case Sidecar:
			spans = append(spans, span{phase, appPhase})
		case App:
			spans = append(spans, span{appPhase, appPhase})
		}
	}
	return spans, appPhase + 1
}
