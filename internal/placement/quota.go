package placement

import (
	"iter"
	"slices"
)

// OtherModels is the model of a limit that holds for each unlisted model on its own.
const OtherModels = "*"

// Quota caps the cards that a group of pods may hold.
type Quota struct {
	Name string
	// Limits all hold. A model that none of them covers is forbidden.
	Limits []Limit
	// Pools are those whose nodes may be used. Empty allows all.
	Pools []string
}

// Limit caps the sum of the models that its name covers.
type Limit struct {
	Model string
	Cards Amount
}

// Standing is how much of one limit is used.
type Standing struct {
	// Model is the limit's name, or an unlisted model.
	Model       string
	Limit, Used Amount
	// Forbidden is set for a model that the quota has no limit for.
	Forbidden bool
	listed    bool
}

// left is the room under the limit.
func (s Standing) left() Amount { return max(0, s.Limit-s.Used) }

// of returns how much of u counts towards the limit.
func (s Standing) of(u Usage) Amount {
	if s.listed {
		return u.coveredBy(s.Model)
	}
	return u.exactly(s.Model)
}

// Standings yields each listed limit, and then each unlisted model in use.
func (q *Quota) Standings(used Usage) iter.Seq[Standing] { return q.standings(used, used) }

// standings yields each listed limit, and then each unlisted model of others.
func (q *Quota) standings(used, others Usage) iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		unlisted := Standing{Forbidden: true}
		for _, limit := range q.Limits {
			if limit.Model == OtherModels {
				unlisted = Standing{Limit: limit.Cards}
			} else if !yield(Standing{Model: limit.Model, Limit: limit.Cards, Used: used.coveredBy(limit.Model), listed: true}) {
				return
			}
		}
		for _, other := range others {
			if !slices.ContainsFunc(q.Limits, func(l Limit) bool { return Covers(l.Model, other.Model) }) {
				unlisted.Model, unlisted.Used = other.Model, used.exactly(other.Model)
				if !yield(unlisted) {
					return
				}
			}
		}
	}
}

// Allowance is what a group's quotas leave for one more pod. Nil is unlimited.
type Allowance struct {
	// Quotas all hold.
	Quotas []Quota
	Used   Usage
}

// Check returns why the quotas refuse that much more on a node of the pool, or nil.
func (a *Allowance) Check(pool string, charge Usage) *Refusal {
	if a == nil {
		return nil
	}
	for i := range a.Quotas {
		q := &a.Quotas[i]
		if len(q.Pools) > 0 && !slices.Contains(q.Pools, pool) {
			return &Refusal{Reason: ForbiddenPool, Quota: q}
		}
		for s := range q.standings(a.Used, charge) {
			// A limit that is exceeded already does not bar the other models.
			if need := s.of(charge); s.Forbidden {
				return &Refusal{Reason: ForbiddenModel, Quota: q, Standing: s}
			} else if need > s.left() {
				return &Refusal{Reason: OverQuota, Quota: q, Standing: s, Need: int64(need), Have: int64(s.left())}
			}
		}
	}
	return nil
}

// appendKey is equal for allowances that a pod of at most that size cannot tell
// apart, so that a roomy quota does not make every pod a new shape.
func (a *Allowance) appendKey(key []byte, most Amount) []byte {
	if a == nil {
		return key
	}
	for i := range a.Quotas {
		q := &a.Quotas[i]
		key = appendInts(appendStrings(key, q.Pools), int64(len(q.Limits)))
		for _, limit := range q.Limits {
			key = appendInts(appendString(key, limit.Model), int64(min(most, limit.Cards)))
		}
		for s := range q.Standings(a.Used) {
			if s.left() < most {
				key = appendInts(appendString(key, s.Model), int64(s.left()))
			}
		}
		key = appendString(key, "")
	}
	return key
}
