package dashboard

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

const quotasPerPage = 60

type quotas struct {
	Filter filter
	Rows   []quotaRow
	Pager  pager
}

type quotaRow struct {
	v1alpha1.GPUQuota
	Limits []limitRow
}

type limitRow struct {
	Model       string
	Used, Limit placement.Amount
	Bar         *bar
}

func quotasOf(v *visit) (*quotas, error) {
	var list v1alpha1.GPUQuotaList
	if err := v.mirror.List(v.Context(), &list); err != nil {
		return nil, err
	}
	view, namespaces := &quotas{Filter: filterOf(v.URL.Query())}, sets.New[string]()
	shown := slices.DeleteFunc(list.Items, func(q v1alpha1.GPUQuota) bool {
		namespaces.Insert(q.Namespace)
		return !view.Filter.admits(q.Namespace, q.Name) && !view.Filter.admits(q.Namespace, q.Namespace)
	})
	view.Filter.offer("Namespace", view.Filter.Namespace, namespaces)
	slices.SortFunc(shown, func(a, b v1alpha1.GPUQuota) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	shown, view.Pager = paged(v, shown, quotasPerPage)
	for _, quota := range shown {
		view.Rows = append(view.Rows, quotaRow{quota, limitsOf(&quota)})
	}
	return view, nil
}

// limitsOf has the listed limits, then the unlisted models in use, or else the limit that they would have.
func limitsOf(quota *v1alpha1.GPUQuota) (rows []limitRow) {
	limits := request.Quota(quota).Limits
	add := func(model string, limit placement.Amount) {
		row := limitRow{Model: model, Limit: limit}
		if at := slices.IndexFunc(quota.Status.Used, func(use v1alpha1.GPUUse) bool { return use.Model == model }); at >= 0 {
			row.Used = placement.Amount(quota.Status.Used[at].Cards.ScaledValue(resource.Nano))
		}
		row.Bar = newBar(int64(max(row.Used, limit))).add(int64(min(row.Used, limit)), segment{Kind: "used"}).add(int64(row.Used-limit), segment{Kind: "unhealthy", Title: "Over the limit"})
		rows = append(rows, row)
	}
	var others *placement.Limit
	for i, limit := range limits {
		if limit.Model == placement.OtherModels {
			others = &limits[i]
		} else {
			add(limit.Model, limit.Cards)
		}
	}
	listed := len(rows)
	for _, use := range quota.Status.Used {
		if !slices.ContainsFunc(rows, func(row limitRow) bool { return row.Model == use.Model }) {
			add(use.Model, cmp.Or(others, &placement.Limit{}).Cards)
		}
	}
	if others != nil && len(rows) == listed {
		add("Each other model", others.Cards)
	}
	return rows
}
