package input

import (
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// numberOfCards is what the schema of a GPUQuota accepts.
var numberOfCards = regexp.MustCompile(`^[0-9]{1,9}([.][0-9]{1,9})?[mk]?$`)

// addQuota refuses what the API server would.
func (r *manifestReader) addQuota(d document, quota *v1alpha1.GPUQuota) error {
	if len(quota.Spec.Limits) > v1alpha1.MaxQuotaEntries {
		return d.at("spec", "limits").errorf("a GPUQuota can list %d models at most", v1alpha1.MaxQuotaEntries)
	}
	for i, limit := range quota.Spec.Limits {
		path := []string{"spec", "limits", strconv.Itoa(i)}
		cards := d.value(append(path, "cards")...)
		switch at := d.at(path...); {
		case limit.Model != placement.OtherModels && !isModel(limit.Model):
			return at.errorf("model is %q; it must be * or a model such as T4: the product name without NVIDIA or Tesla, with dashes for spaces", limit.Model)
		case slices.ContainsFunc(quota.Spec.Limits[:i], func(l v1alpha1.GPULimit) bool { return l.Model == limit.Model }):
			return at.errorf("%s has two limits; keep one", limit.Model)
		case cards == nil || cards.Tag == "!!float" || !numberOfCards.MatchString(cards.Value):
			return at.errorf("cards must be a whole number from 0 up, or a decimal in quotes, such as 3 or \"2.5\"")
		}
	}
	r.context = append(r.context, quota)
	return nil
}

func isModel(name string) bool {
	return name != "" && request.Model(name) == name && len(validation.IsValidLabelValue(name)) == 0
}
