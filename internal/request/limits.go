package request

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// limits are a container's.
type limits corev1.ResourceList

func (l limits) has(name corev1.ResourceName) bool {
	_, ok := l[name]
	return ok
}

func (l limits) asks(name corev1.ResourceName) bool { return !l.get(name).IsZero() }

func (l limits) asksAny(matches func(corev1.ResourceName) bool) bool {
	for name, amount := range l {
		if matches(name) && !amount.IsZero() {
			return true
		}
	}
	return false
}

func (l limits) get(name corev1.ResourceName) *resource.Quantity { return new(l[name]) }

func (l limits) firstAsked(names []corev1.ResourceName) corev1.ResourceName {
	for _, name := range names {
		if amount := l[name]; !amount.IsZero() {
			return name
		}
	}
	return ""
}

// between reports whether the limit, 0 if absent, is in the range. Comparing
// exactly would first write out all the digits of 1e999999999.
func (l limits) between(name corev1.ResourceName, least, most int64) bool {
	amount := 0.0
	if l.asks(name) {
		amount = l.get(name).AsApproximateFloat64()
	}
	return amount >= float64(least) && amount <= float64(most)
}

// whole returns the limit, 0 if absent, if it is a whole number in the range.
func (l limits) whole(name corev1.ResourceName, least, most int64) (n int64, ok bool) {
	if !l.between(name, least, most) || !l.asks(name) {
		return 0, l.between(name, least, most)
	}
	n = l.get(name).Value()
	return n, l.get(name).CmpInt64(n) == 0
}
