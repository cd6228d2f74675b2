package placement

import (
	"slices"
	"strings"
)

// Selector says which cards a pod accepts. Its zero value accepts all, and a
// card must pass every rule that is given.
type Selector struct {
	Models Models
	// Like and Unlike are parts of a model's name, in upper case.
	Like, Unlike []string
	// UUIDs and NotUUIDs name single cards.
	UUIDs, NotUUIDs []string
}

// accepts reports whether the card passes every rule.
func (s *Selector) accepts(card *Card) bool {
	return s.acceptsModel(card.Model) && (len(s.UUIDs) == 0 || slices.Contains(s.UUIDs, card.UUID)) && !slices.Contains(s.NotUUIDs, card.UUID)
}

// acceptsModel is accepts without the rules about UUIDs.
func (s *Selector) acceptsModel(model string) bool {
	within := func(part string) bool { return strings.Contains(strings.ToUpper(model), part) }
	return s.Models.Allow(model) && (len(s.Like) == 0 || slices.ContainsFunc(s.Like, within)) && !slices.ContainsFunc(s.Unlike, within)
}

func (s *Selector) namesCards() bool { return len(s.UUIDs)+len(s.NotUUIDs) > 0 }

// wanted returns the models to name in a refusal.
func (s *Selector) wanted() []string {
	if len(s.Models) > 0 {
		return s.Models
	}
	return s.Like
}

func (s *Selector) appendKey(key []byte) []byte {
	for _, list := range [][]string{s.Models, s.Like, s.Unlike, s.UUIDs, s.NotUUIDs} {
		key = appendStrings(key, list)
	}
	return key
}

// Models lists the card models that a pod accepts. Empty accepts all.
type Models []string

// Allow reports whether any name covers the model.
func (m Models) Allow(model string) bool {
	for _, name := range m {
		if Covers(name, model) {
			return true
		}
	}
	return len(m) == 0
}

// Covers reports whether a name matches, in any case, the model or a prefix of
// it that ends at a dash: A100 covers A100-SXM4-40GB, and A10 does not.
func Covers(name, model string) bool {
	n := len(name)
	return (len(model) == n || len(model) > n && model[n] == '-') && strings.EqualFold(model[:n], name)
}
