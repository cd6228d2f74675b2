package placement

import (
	"maps"
	"slices"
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

var reasons = map[Reason]struct{ name, text string }{
	NoPool:             {"NoPool", "no such CPU pool"},
	TwoSharedPools:     {"TwoSharedPools", "two shared pools for one container"},
	PoolTooSmall:       {"PoolTooSmall", "too small a CPU pool"},
	NoCards:            {"NoCards", "no managed cards"},
	PluginsCards:       {"PluginsCards", "cards that belong to a device plugin"},
	WrongModel:         {"WrongModel", "no card of an allowed model"},
	WrongUUID:          {"WrongUUID", "no card with an allowed UUID"},
	CardTooSmall:       {"CardTooSmall", "no card large enough"},
	TooFewCards:        {"TooFewCards", "too few cards"},
	UnhealthyCards:     {"UnhealthyCards", "too few healthy cards"},
	NeverAligned:       {"NeverAligned", "no NUMA node large enough"},
	ForbiddenPool:      {"ForbiddenPool", "a pool that the quota forbids"},
	ForbiddenModel:     {"ForbiddenModel", "a model that the quota forbids"},
	OverQuota:          {"OverQuota", "too little quota left"},
	CardCompute:        {"CardCompute", "too little card compute free"},
	CardMemory:         {"CardMemory", "too little card memory free"},
	PluginsCardsTaken:  {"PluginsCardsTaken", "too few of the device plugin's cards free"},
	RoomBeyondQuota:    {"RoomBeyondQuota", "no room within the quota"},
	ContainersTogether: {"ContainersTogether", "no room for all containers together"},
	SearchLimit:        {"SearchLimit", "too many ways to combine the containers"},
	PoolTaken:          {"PoolTaken", "too little of a CPU pool free"},
	NotAligned:         {"NotAligned", "no NUMA node with room"},
	CPU:                {"CPU", "too little CPU free"},
	Memory:             {"Memory", "too little memory free"},
}

// Reasons returns them all, in order.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons)) }

// Name names the reason for programs, as in a metric's label.
func (r Reason) Name() string { return reasons[r].name }

// String names the reason without numbers, so that nodes can be counted by it.
func (r Reason) String() string { return reasons[r].text }

// Permanent reports whether the pod would be refused on the empty node too.
func (r Reason) Permanent() bool { return r < CardCompute }

// ByQuota reports whether a quota refused the pod, whatever room there is.
func (r Reason) ByQuota() bool { return r >= ForbiddenPool && r <= OverQuota }
