package placement

import (
	"fmt"
	"strings"
)

// Share asks for the same amount of each of several distinct cards.
// With no amount it asks for the cards whole.
type Share struct {
	Cards     int
	Percent   int64
	MemoryMiB int64
	// MemoryPercent, in place of MemoryMiB, is a part of each card's memory.
	MemoryPercent int64
	// Uncapped, in place of Percent, books no compute. The container uses what others leave idle.
	Uncapped bool
}

// On returns what the share takes of a card with that much memory. The amount
// that was left out follows the one that was given, rounded down, so that
// shares which add up to a card in one fit it in the other.
func (s Share) On(cardMemoryMiB int64) Load {
	switch {
	case s.MemoryPercent > 0:
		return Load{s.Percent, cardMemoryMiB * s.MemoryPercent / WholeCard}
	case s.Uncapped:
		return Load{0, s.MemoryMiB}
	case s.Percent == 0 && s.MemoryMiB == 0:
		return Load{WholeCard, cardMemoryMiB}
	case s.MemoryMiB == 0:
		return Load{s.Percent, cardMemoryMiB * s.Percent / WholeCard}
	case s.Percent == 0:
		return Load{max(1, s.MemoryMiB*WholeCard/max(1, cardMemoryMiB)), s.MemoryMiB}
	default:
		return Load{s.Percent, s.MemoryMiB}
	}
}

// sizeOn is the larger of the share's compute and memory fractions of one
// card, in percent, rounded up.
func (s Share) sizeOn(cardMemoryMiB int64) int64 {
	load, memory := s.On(cardMemoryMiB), max(1, cardMemoryMiB)
	return max(load.Percent, (load.MemoryMiB*WholeCard+memory-1)/memory)
}

// describe words the share, as in "40% of one T4".
func (s Share) describe(models []string) string {
	one, many := "card", "cards"
	if len(models) > 0 {
		one = strings.Join(models, " or ")
		many = one + " cards"
	}
	var amounts []string
	if s.Percent > 0 {
		amounts = append(amounts, fmt.Sprintf("%d%%", s.Percent))
	}
	if s.MemoryMiB > 0 {
		amounts = append(amounts, FormatMiB(s.MemoryMiB))
	}
	if s.MemoryPercent > 0 {
		amounts = append(amounts, fmt.Sprintf("%d%% of the memory", s.MemoryPercent))
	}
	switch amount := strings.Join(amounts, " and "); {
	case amount == "" && s.Cards == 1:
		return "one whole " + one
	case amount == "":
		return fmt.Sprintf("%d whole %s", s.Cards, many)
	case s.Cards == 1:
		return amount + " of one " + one
	default:
		return fmt.Sprintf("%s of each of %d %s", amount, s.Cards, many)
	}
}
