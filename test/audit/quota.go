package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type gpuQuota struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Limits limits }
	Status   struct {
		ObservedGeneration int64
		Used               []modelCards
	}
}

type modelCards struct {
	Model string
	Cards resource.Quantity
}

type quotaRecord struct {
	*gpuQuota
	versions timeline[limits]
}

func (h *History) quotaChanged(key string, now *gpuQuota) {
	record := h.quotas[key]
	switch {
	case now == nil:
		delete(h.quotas, key)
	case record == nil:
		h.quotas[key] = &quotaRecord{now, timeline[limits]{{h.clock.now, now.Spec.Limits}}}
	case record.Metadata.Generation != now.Metadata.Generation:
		record.versions = append(record.versions, period[limits]{h.clock.now, now.Spec.Limits})
		fallthrough
	default:
		record.gpuQuota = now
	}
}

// usage is cards, by model.
type usage map[string]float64

func (u usage) coveredBy(name string) (cards float64) {
	for model, held := range u {
		if covers(name, model) {
			cards += held
		}
	}
	return cards
}

func (u use) cards(cardMiB int64) float64 {
	return max(float64(u.percent)/100, float64(u.memoryMiB)/float64(cardMiB))
}

func (h *History) charge(pod *corev1.Pod, to usage) {
	peaks, _ := peaksOf(pod, h.cards) // checkGrant has reported a faulty one
	for id, peak := range peaks {
		to[h.cards[id].Model] += peak.cards(h.cards[id].MemoryMiB)
	}
}

func (h *History) usedIn(namespace string) usage {
	used := usage{}
	for _, pod := range h.pods {
		if pod.Namespace == namespace && holds(pod.Pod) {
			h.charge(pod.Pod, used)
		}
	}
	return used
}

type limits []modelCards

// passedBy returns an error for a limit on the model that is below what is used.
func (l limits) passedBy(used usage, model string) error {
	const rounding = 1e-6
	applying := slices.DeleteFunc(slices.Clone(l), func(limit modelCards) bool { return !covers(limit.Model, model) })
	if len(applying) == 0 {
		applying = limits{{Model: model}} // forbidden
		if i := slices.IndexFunc(l, func(limit modelCards) bool { return limit.Model == "*" }); i >= 0 {
			applying[0].Cards = l[i].Cards
		}
	}
	for _, limit := range applying {
		if held := used.coveredBy(limit.Model); held > limit.Cards.AsApproximateFloat64()+rounding {
			return fmt.Errorf("%.3f of %s %s cards are held", held, &limit.Cards, limit.Model)
		}
	}
	return nil
}

// checkQuotas looks only at the models that the pod was granted: a quota may have been lowered below what others hold.
func (h *History) checkQuotas(pod *corev1.Pod) {
	granted, used := usage{}, h.usedIn(pod.Namespace)
	h.charge(pod, granted)
	for key, quota := range h.quotas {
		if quota.Metadata.Namespace != pod.Namespace {
			continue
		}
		h.tally.QuotaGrants++
		for model := range granted {
			if err := quota.Spec.Limits.passedBy(used, model); err != nil && !h.wasJustLowered(quota, used, model) {
				h.violated("the grant passes GPUQuota %s: %w", key, err)
			}
		}
	}
}

func (h *History) wasJustLowered(quota *quotaRecord, used usage, model string) bool {
	for earlier, ago := range quota.versions.recent(h.clock.now, h.clock.lag()) {
		if earlier.passedBy(used, model) == nil {
			h.tally.LateGrants, h.tally.LatestGrant = h.tally.LateGrants+1, max(h.tally.LatestGrant, ago)
			return true
		}
	}
	return false
}

// overQuota reports whether a waiting pod of one container would pass a quota on every card that it accepts.
func (h *History) overQuota(pod *corev1.Pod) bool {
	models := map[string]int64{}
	for _, c := range h.cards {
		if accepts(pod, c.Model) {
			models[c.Model] = c.MemoryMiB
		}
	}
	for model, cardMiB := range models {
		count, each := asked(pod.Spec.Containers[0].Resources.Limits, cardMiB)
		used, refused := h.usedIn(pod.Namespace), false
		used[model] += float64(count) * each.cards(cardMiB)
		for _, quota := range h.quotas {
			refused = refused || count > 0 && quota.Metadata.Namespace == pod.Namespace && quota.Spec.Limits.passedBy(used, model) != nil
		}
		if !refused {
			return false
		}
	}
	return len(models) > 0
}
