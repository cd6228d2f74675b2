package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"stowage.dev/stowage/internal/scheduler"
)

func TestVersionToEmulate(t *testing.T) {
	for want, server := range map[string]apiversion.Info{
		"1.37":                {Major: "1", Minor: "40"},
		"1.36":                {Major: "1", Minor: "36+"},
		"1.35":                {GitVersion: "v1.35.2+k3s1"},
		"1.34":                {Major: "1", Minor: "37", EmulationMajor: "1", EmulationMinor: "34"},
		"needs 1.34 or later": {Major: "1", Minor: "33"},
		"--emulated-version":  {GitVersion: "unknown"},
	} {
		emulated, err := versionToEmulate(&server, version.MustParse("1.37.2"))
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && emulated.String() != want {
			t.Errorf("%+v: got %v, %v; want %s", server, emulated, err, want)
		}
	}
}

func TestCompleteProfiles(t *testing.T) {
	for _, c := range []struct {
		written      []string
		serveDefault bool
		want         []string
	}{
		{nil, false, []string{"stowage-scheduler true"}},
		{nil, true, []string{"stowage-scheduler true", "default-scheduler false"}},
		{[]string{"default-scheduler"}, true, []string{"default-scheduler false", "stowage-scheduler true"}},
		{[]string{"stowage-scheduler"}, false, []string{"stowage-scheduler true"}},
	} {
		var written []config.KubeSchedulerProfile
		for _, name := range c.written {
			profile, _ := scheduler.StockProfile(name)
			written = append(written, profile)
		}
		profiles, err := completeProfiles(written, c.serveDefault)
		var got []string
		for _, p := range profiles {
			binders := p.Plugins.Bind.Enabled
			got = append(got, fmt.Sprint(p.SchedulerName, " ", len(binders) > 0 && binders[0].Name == scheduler.Name))
		}
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%v: %v (-want +got):\n%s", c.written, err, diff)
		}
	}
}
