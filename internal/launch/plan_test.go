package launch

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`[{"path":"/bin/rx","args":["-v","","\u2028"],"cpus":[4]},{"path":"log","cpus":[0,8191]}]`,
		`[{"path":"a","cpus":[8192]}]`, `[{"path":"a","cpus":[-1]}]`, `[{"path":"a"}]`, `[null]`, `[]`, `{`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		plan, err := Parse(argument)
		if err != nil {
			return
		}
		if len(plan) == 0 || slices.ContainsFunc(plan, func(p Process) bool {
			return p.Path == "" || len(p.CPUs) == 0 || slices.Min(p.CPUs) < 0 || slices.Max(p.CPUs) >= mostCPUs
		}) {
			t.Errorf("%s is taken, and cannot be run", plan)
		}
		again, err := Parse(plan.String())
		if diff := cmp.Diff(plan, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("written and read again: %v (-want +got):\n%s", err, diff)
		}
	})
}
