package placement

import (
	"fmt"
	"strconv"
)

// Reason is why a pod does not fit a node. Reasons are ordered by how far the
// pod got: a later one means that the earlier ones did not apply.
type Reason uint8

// The reasons for a refusal. Those before CardCompute are permanent: no pod's
// leaving cures them.
const (
	NoCards Reason = iota + 1
	WrongModel
	CardTooSmall
	TooFewCards
	UnhealthyCards
	CardCompute
	CardMemory
	ContainersTogether
	SearchLimit
	CPU
	Memory
)

var reasonTexts = map[Reason]string{
	NoCards:            "no managed cards",
	WrongModel:         "no card of an allowed model",
	CardTooSmall:       "no card large enough",
	TooFewCards:        "too few cards",
	UnhealthyCards:     "too few healthy cards",
	CardCompute:        "too little card compute free",
	CardMemory:         "too little card memory free",
	ContainersTogether: "no room for all containers together",
	SearchLimit:        "too many ways to combine the containers",
	CPU:                "too little CPU free",
	Memory:             "too little memory free",
}

// String names the reason without numbers, so that nodes can be counted by it.
func (r Reason) String() string { return reasonTexts[r] }

// Permanent reports whether the pod would be refused on the empty node too.
func (r Reason) Permanent() bool { return r < CardCompute }

// Refusal names what a node lacks for a pod.
type Refusal struct {
	Reason Reason
	Node   string
	// Container is the one that did not fit, for reasons about a single share.
	// Its name is empty if no other container asks for cards.
	Container Container
	Models    Models
	// Card is the index of the card that came closest, for CardCompute and
	// CardMemory. For a share of n cards it is the nth best.
	Card int
	// Need and Have are in the reason's unit: cards, percent, MiB of a card,
	// thousandths of a CPU or bytes.
	Need, Have int64
}

// Nearer reports whether r came closer to fitting than other, which may be nil.
func (r *Refusal) Nearer(other *Refusal) bool {
	if other == nil {
		return true
	}
	if a, b := r.stage(), other.stage(); a != b {
		return a > b
	}
	if a, b := r.covered(), other.covered(); a != b {
		return a > b
	}
	return r.Node < other.Node
}

// stage ranks a card that lacks memory with one that lacks compute.
func (r *Refusal) stage() Reason {
	if r.Reason == CardMemory {
		return CardCompute
	}
	return r.Reason
}

func (r *Refusal) covered() float64 { return float64(r.Have) / float64(max(1, r.Need)) }

// String words the refusal as that of the nearest node, as in
// "needs 40% of one T4; the best card, t4-1 #0, has 30% free".
func (r *Refusal) String() string {
	needs := "needs " + r.Container.Share.describe(r.Models)
	if r.Container.Name != "" {
		needs = "container " + r.Container.Name + " " + needs
	}
	switch r.Reason {
	case NoCards:
		return needs + "; no eligible node has cards that Stowage manages"
	case WrongModel:
		return needs + "; no eligible node has such a card"
	case CardTooSmall:
		return fmt.Sprintf("%s; the largest card, on %s, has %s", needs, r.Node, FormatMiB(r.Have))
	case TooFewCards:
		return fmt.Sprintf("%s; the best node, %s, has %d", needs, r.Node, r.Have)
	case UnhealthyCards:
		return fmt.Sprintf("%s; the best node, %s, has %d healthy", needs, r.Node, r.Have)
	case CardCompute:
		return fmt.Sprintf("%s; %s has %d%% free", needs, r.closestCard(), r.Have)
	case CardMemory:
		return fmt.Sprintf("%s; %s has %s of the %s free", needs, r.closestCard(), FormatMiB(r.Have), FormatMiB(r.Need))
	case ContainersTogether:
		return fmt.Sprintf("each container's share fits the cards of %s, but not all together", r.Node)
	case SearchLimit:
		return fmt.Sprintf("no way to fit all containers on the cards of %s was found in %d steps; split the pod", r.Node, maxSteps)
	case CPU:
		return fmt.Sprintf("needs %s CPU; the best node, %s, has %s free", formatCPU(r.Need), r.Node, formatCPU(r.Have))
	case Memory:
		const mib = 1 << 20
		return fmt.Sprintf("needs %s of memory; the best node, %s, has %s free",
			FormatMiB((r.Need+mib-1)/mib), r.Node, FormatMiB(r.Have/mib))
	}
	return r.Reason.String()
}

func (r *Refusal) closestCard() string {
	if r.Container.Share.Cards > 1 {
		return fmt.Sprintf("the best node, %s, has too few: its next best card, #%d,", r.Node, r.Card)
	}
	return fmt.Sprintf("the best card, %s #%d,", r.Node, r.Card)
}

func formatCPU(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
