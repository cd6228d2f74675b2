package placement

import (
	"fmt"
	"strconv"
	"strings"
)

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
		return fmt.Sprintf("needs %s of memory; the best node, %s, has %s free", FormatBytesUp(r.Need), r.Node, FormatBytesDown(r.Have))
	}
	return r.Reason.String()
}

// OnNewNode words the refusal as that of a node which has no name yet, as in
// "needs 4 whole cards, and a node has 2".
func (r *Refusal) OnNewNode() string {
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
		need, have = FormatBytesUp(r.Need)+" of memory", FormatBytesDown(r.Have)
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
