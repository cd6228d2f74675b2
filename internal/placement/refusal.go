package placement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Reason is why a pod does not fit a node. Reasons are ordered by how far the
// pod got: a later one means that the earlier ones did not apply.
type Reason uint8

// The reasons for a refusal. Those before CardCompute are permanent: emptying
// the node does not cure them.
const (
	NoPool Reason = iota + 1
	TwoSharedPools
	PoolTooSmall
	NoCards
	PluginsCards
	WrongModel
	WrongUUID
	CardTooSmall
	TooFewCards
	UnhealthyCards
	NeverAligned
	ForbiddenPool
	ForbiddenModel
	OverQuota
	CardCompute
	CardMemory
	PluginsCardsTaken
	RoomBeyondQuota
	ContainersTogether
	SearchLimit
	PoolTaken
	NotAligned
	CPU
	Memory
)

var reasonTexts = map[Reason]string{
	NoPool:             "no such CPU pool",
	TwoSharedPools:     "two shared pools for one container",
	PoolTooSmall:       "too small a CPU pool",
	NeverAligned:       "no NUMA node large enough",
	PoolTaken:          "too little of a CPU pool free",
	NotAligned:         "no NUMA node with room",
	NoCards:            "no managed cards",
	PluginsCards:       "cards that belong to a device plugin",
	WrongModel:         "no card of an allowed model",
	WrongUUID:          "no card with an allowed UUID",
	CardTooSmall:       "no card large enough",
	TooFewCards:        "too few cards",
	UnhealthyCards:     "too few healthy cards",
	ForbiddenPool:      "a pool that the quota forbids",
	ForbiddenModel:     "a model that the quota forbids",
	OverQuota:          "too little quota left",
	PluginsCardsTaken:  "too few of the device plugin's cards free",
	RoomBeyondQuota:    "no room within the quota",
	CardCompute:        "too little card compute free",
	CardMemory:         "too little card memory free",
	ContainersTogether: "no room for all containers together",
	SearchLimit:        "too many ways to combine the containers",
	CPU:                "too little CPU free",
	Memory:             "too little memory free",
}

var reasonNames = map[Reason]string{
	NoPool:             "NoPool",
	TwoSharedPools:     "TwoSharedPools",
	PoolTooSmall:       "PoolTooSmall",
	NoCards:            "NoCards",
	PluginsCards:       "PluginsCards",
	WrongModel:         "WrongModel",
	WrongUUID:          "WrongUUID",
	CardTooSmall:       "CardTooSmall",
	TooFewCards:        "TooFewCards",
	UnhealthyCards:     "UnhealthyCards",
	NeverAligned:       "NeverAligned",
	ForbiddenPool:      "ForbiddenPool",
	ForbiddenModel:     "ForbiddenModel",
	OverQuota:          "OverQuota",
	CardCompute:        "CardCompute",
	CardMemory:         "CardMemory",
	PluginsCardsTaken:  "PluginsCardsTaken",
	RoomBeyondQuota:    "RoomBeyondQuota",
	ContainersTogether: "ContainersTogether",
	SearchLimit:        "SearchLimit",
	PoolTaken:          "PoolTaken",
	NotAligned:         "NotAligned",
	CPU:                "CPU",
	Memory:             "Memory",
}

// Reasons returns them all, in order.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasonTexts)) }

// Name names the reason for programs, as in a metric's label.
func (r Reason) Name() string { return reasonNames[r] }

// String names the reason without numbers, so that nodes can be counted by it.
func (r Reason) String() string { return reasonTexts[r] }

// Permanent reports whether the pod would be refused on the empty node too.
func (r Reason) Permanent() bool { return r < CardCompute }

// ByQuota reports whether a quota refused the pod, whatever room there is.
func (r Reason) ByQuota() bool { return r >= ForbiddenPool && r <= OverQuota }

// Refusal names what a node lacks for a pod.
type Refusal struct {
	Reason Reason
	Node   string
	// Container is the one that did not fit, for reasons about a single share.
	// Its name is empty if no other container asks for cards.
	Container Container
	Models    []string
	// Ask is set for the reasons about one CPU pool.
	Ask PoolAsk
	// Quota and its Standing are set for the reasons that are [Reason.ByQuota].
	Quota    *Quota
	Standing Standing
	// Card is the index of the card that came closest, for CardCompute and
	// CardMemory. For a share of n cards it is the nth best.
	Card int
	// Need and Have are in the reason's unit: cards, percent, MiB of a card,
	// thousandths of a CPU, cores, bytes or an [Amount].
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

// stage ranks together the ways in which cards are too full.
func (r *Refusal) stage() Reason {
	if r.Reason == CardMemory || r.Reason == PluginsCardsTaken {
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
	case NoPool:
		return fmt.Sprintf("needs %s; no eligible node has such a pool", r.Ask.describe())
	case TwoSharedPools:
		return fmt.Sprintf("container %s asks for two shared pools of %s, and can run in one", r.Container.Name, r.Node)
	case PoolTooSmall:
		return fmt.Sprintf("needs %s; the largest, on %s, has %s", r.Ask.describe(), r.Node, r.Ask.Kind.Format(r.Have))
	case PoolTaken:
		return fmt.Sprintf("needs %s; the best node, %s, has %s free", r.Ask.describe(), r.Node, r.Ask.Kind.Format(r.Have))
	case NeverAligned:
		return fmt.Sprintf("requires each container's cores and cards on one NUMA node, which %s could not give even if it were empty", r.Node)
	case NotAligned:
		return fmt.Sprintf("requires each container's cores and cards on one NUMA node; %s has room, but only across its NUMA nodes", r.Node)
	case NoCards:
		return needs + "; no eligible node has cards that Stowage manages"
	case PluginsCards:
		return fmt.Sprintf("%s; the cards of %s belong to a device plugin, which cannot serve this pod", needs, r.Node)
	case WrongModel, WrongUUID:
		return needs + "; no eligible node has such a card"
	case CardTooSmall:
		return fmt.Sprintf("%s; the largest card, on %s, has %s", needs, r.Node, FormatMiB(r.Have))
	case TooFewCards:
		return fmt.Sprintf("%s; the best node, %s, has %d", needs, r.Node, r.Have)
	case UnhealthyCards:
		return fmt.Sprintf("%s; the best node, %s, has %d healthy", needs, r.Node, r.Have)
	case ForbiddenPool:
		return fmt.Sprintf("GPUQuota %s allows only the pools %s", r.Quota.Name, strings.Join(r.Quota.Pools, ", "))
	case ForbiddenModel:
		if r.Standing.Model == UnknownModel {
			return fmt.Sprintf("GPUQuota %s allows no cards of an unknown model; label such nodes with their model", r.Quota.Name)
		}
		return fmt.Sprintf("GPUQuota %s allows no %s cards", r.Quota.Name, r.Standing.Model)
	case OverQuota:
		return fmt.Sprintf("needs %s of the %s %s cards that GPUQuota %s allows, with %s in use",
			Amount(r.Need), r.Standing.Limit, r.Standing.Model, r.Quota.Name, r.Standing.Used)
	case PluginsCardsTaken:
		return fmt.Sprintf("%s; the device plugin of %s has %d free", needs, r.Node, r.Have)
	case RoomBeyondQuota:
		return fmt.Sprintf("%s has room, but only on cards that would exceed the GPUQuota", r.Node)
	case CardCompute:
		return fmt.Sprintf("%s; %s has %d%% free", needs, r.closestCard(), r.Have)
	case CardMemory:
		return fmt.Sprintf("%s; %s has %s of the %s free", needs, r.closestCard(), FormatMiB(r.Have), FormatMiB(r.Need))
	case ContainersTogether:
		return fmt.Sprintf("each container's share fits the cards of %s, but not all together", r.Node)
	case SearchLimit:
		return fmt.Sprintf("no way to fit all containers on %s was found in %d steps; split the pod", r.Node, maxSteps)
	case CPU:
		return fmt.Sprintf("needs %s CPU; the best node, %s, has %s free", formatCPU(r.Need), r.Node, formatCPU(r.Have))
	case Memory:
		const mib = 1 << 20
		return fmt.Sprintf("needs %s of memory; the best node, %s, has %s free",
			FormatMiB((r.Need+mib-1)/mib), r.Node, FormatMiB(r.Have/mib))
	}
	return r.Reason.String()
}

// OnNewNode words the refusal as that of a node which has no name yet, as in
// "needs 4 whole cards, and a node has 2".
func (r *Refusal) OnNewNode() string {
	const mib = 1 << 20
	need, have := r.Container.Share.describe(r.Models), ""
	switch r.Reason {
	case NoPool:
		need, have = r.Ask.describe(), "no such pool"
	case PoolTooSmall, PoolTaken:
		need, have = r.Ask.describe(), r.Ask.Kind.Format(r.Have)
	case NoCards:
		have = "no cards that Stowage manages"
	case PluginsCards:
		have = "only a device plugin's cards"
	case WrongModel, WrongUUID:
		have = "no such card"
	case CardTooSmall:
		have = "cards of " + FormatMiB(r.Have)
	case TooFewCards, UnhealthyCards, PluginsCardsTaken:
		have = strconv.FormatInt(r.Have, 10)
	case CPU:
		need, have = formatCPU(r.Need)+" CPU", formatCPU(r.Have)
	case Memory:
		need, have = FormatMiB((r.Need+mib-1)/mib)+" of memory", FormatMiB(r.Have/mib)
	case ForbiddenPool, ForbiddenModel, OverQuota:
		return r.String()
	default:
		return "a node has " + r.Reason.String()
	}
	return "needs " + need + ", and a node has " + have
}

func (r *Refusal) closestCard() string {
	if r.Container.Share.Cards > 1 {
		return fmt.Sprintf("the best node, %s, has too few: its next best card, #%d,", r.Node, r.Card)
	}
	return fmt.Sprintf("the best card, %s #%d,", r.Node, r.Card)
}

func formatCPU(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
