package render

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

const (
	header     = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	ownAccount = "system:serviceaccount:stowage-system:stowage-scheduler"
)

type change func(*Input)

func kubeconfigWith(token string) change {
	return func(in *Input) {
		in.Kubeconfig, _ = kubeconfig.Parse([]byte(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {server: "https://tenant.example"}}], users: [{name: u, user: {token: ` + token + `}}, {name: other, user: {token: unused}}]}`))
	}
}

func spec(edit func(*v1alpha1.HostedSchedulerSpec)) change {
	return func(in *Input) { edit(&in.Owner.Spec) }
}

func profile(name v1alpha1.SchedulerProfile) change {
	return func(in *Input) { in.Owner.Spec.Profile = name }
}

func configured(text string) change {
	return func(in *Input) {
		in.Owner.Spec.Configuration, in.Document = &v1alpha1.ConfigMapKey{Name: "own"}, []byte(text)
	}
}

func withPolicy(text string) change {
	return func(in *Input) { in.Owner.Spec.Policy, in.Document = &v1alpha1.ConfigMapKey{Name: "old"}, []byte(text) }
}

func image(name string) change               { return func(in *Input) { in.Owner.Spec.Image = name } }
func tenantAt(version string) change         { return func(in *Input) { in.Tenant.Version = version } }
func serving(tls v1alpha1.ServingTLS) change { return func(in *Input) { in.Owner.Spec.TLS = tls } }
func neverAnswered(in *Input)                { in.Tenant = nil }

func input(changes ...change) Input {
	in := Input{
		Owner:    &v1alpha1.HostedScheduler{ObjectMeta: metav1.ObjectMeta{Namespace: "tenants", Name: "a"}},
		Operator: Operator{Image: "localhost/stowage-control:v1", Kubernetes: version.MustParse("1.37.2")},
		Tenant:   &v1alpha1.Tenant{Version: "1.35", User: "admin"},
	}
	for _, apply := range append([]change{kubeconfigWith("first")}, changes...) {
		apply(&in)
	}
	return in
}

func mustRender(t *testing.T, changes ...change) *Scheduler {
	t.Helper()
	s, err := New(input(changes...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWhatIsServed(t *testing.T) {
	type served struct {
		Names   []string
		Lease   string
		Stowage bool
	}
	named := spec(func(s *v1alpha1.HostedSchedulerSpec) { s.SchedulerName = "batch" })
	stock := served{[]string{"default-scheduler"}, "kube-system/kube-scheduler", false}
	for name, c := range map[string]struct {
		changes []change
		want    served
	}{
		"by default": {nil, served{[]string{"stowage-scheduler"}, "kube-system/stowage-scheduler", true}},
		"Stowage for all": {
			[]change{spec(func(s *v1alpha1.HostedSchedulerSpec) { s.ServeDefaultScheduler = true })},
			served{[]string{"stowage-scheduler", "default-scheduler"}, "kube-system/stowage-scheduler", true},
		},
		"a stock profile":        {[]change{profile(v1alpha1.ProfileNoScoring)}, stock},
		"a named policy":         {[]change{withPolicy("{kind: Policy, apiVersion: v1}"), named}, served{[]string{"batch"}, "kube-system/batch", false}},
		"an empty configuration": {[]change{configured(header)}, stock},
		"a configuration with the plugin": {
			[]change{configured(header + "profiles: [{schedulerName: gpus, plugins: {multiPoint: {enabled: [{name: Stowage}]}}}]")},
			served{[]string{"gpus"}, "kube-system/stowage-scheduler", true},
		},
		"the spec's lease over the configuration's": {
			[]change{
				configured(header + "leaderElection: {resourceNamespace: locks, resourceName: theirs}"),
				spec(func(s *v1alpha1.HostedSchedulerSpec) { s.LeaderElection.LeaseName = "ours" }),
			},
			served{[]string{"default-scheduler"}, "locks/ours", false},
		},
	} {
		s := mustRender(t, c.changes...)
		if diff := cmp.Diff(c.want, served{s.Names, s.Lease.String(), s.Stowage}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	const bad, invalid, old = v1alpha1.ReasonBadConfiguration, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonClusterTooOld
	low := profile(v1alpha1.ProfileLowNodeUtilization)
	for _, c := range []struct {
		changes       []change
		reason, words string
	}{
		{[]change{configured(header + "paralelism: 4")}, bad, `unknown field "paralelism"`},
		{[]change{configured(header + "parallelism: 4\nparallelism: 5")}, bad, "already set"},
		{[]change{configured("")}, bad, "must have the apiVersion"},
		{[]change{configured("a: &a " + strings.Repeat("x", 2<<10) + "\nb: [" + strings.Repeat("*a,", 1<<10) + "]")}, bad, "over 1 MiB with its aliases expanded"},
		{[]change{configured("[")}, bad, "the ConfigMap own"},
		{[]change{configured(strings.Replace(header, "v1", "v1beta3", 1))}, bad, "must have the apiVersion kubescheduler.config.k8s.io/v1"},
		{[]change{configured("{kind: NodeResourcesFitArgs, apiVersion: kubescheduler.config.k8s.io/v1}")}, bad, "the kind KubeSchedulerConfiguration"},
		{[]change{configured(`{"kind": "Policy", "apiVersion": "v1"}`)}, bad, "name it in spec.policy"},
		{[]change{configured(header + "extenders: [{}, {tlsConfig: {keyFile: tls.key}}]")}, bad, "extenders[1].tlsConfig.keyFile names a file"},
		{[]change{configured(header + "profiles: [{schedulerName: a_b}]")}, bad, "set spec.leaderElection.leaseName"},
		{[]change{configured(header + "leaderElection: {leaseDuration: 900ms}")}, bad, "1s or more"},
		{[]change{withPolicy("{kind: Policy, apiVersion: v1, predicates: [{name: Nonsense}]}")}, bad, "the ConfigMap old"},
		{[]change{withPolicy(`{kind: Policy, apiVersion: v1, extenders: [{urlPrefix: "https://e.example", tlsConfig: {caFile: ca.crt}}]}`)}, bad, "in caData"},
		{[]change{serving(v1alpha1.ServingTLS{Ciphers: []string{"DHE-RSA-AES128-GCM-SHA256"}})}, invalid, `no cipher "DHE-RSA-AES128-GCM-SHA256"`},
		{[]change{serving(v1alpha1.ServingTLS{Ciphers: []string{"ECDHE-RSA-AES256-GCM-SHA384"}})}, invalid, "HTTP/2 needs"},
		{[]change{serving(v1alpha1.ServingTLS{CertificateSecret: "serving"})}, invalid, "into the Secret serving"},
		{[]change{image("example/kube-scheduler:v1.35.0")}, invalid, "lacks Stowage's plugin"},
		{[]change{low, image("example:5000/kube-scheduler")}, invalid, "must be a Kubernetes release"},
		{[]change{low, image("example/kube-scheduler:v1.33.4")}, invalid, "from 1.34 on"},
		{[]change{low, image("example/kube-scheduler:v1.39.0")}, old, "cannot act as the tenant's Kubernetes 1.35"},
		{[]change{tenantAt("1.33")}, old, "needs 1.34 or later"},
	} {
		_, err := New(input(c.changes...))
		if refusal, _ := errors.AsType[*Refusal](err); refusal == nil || refusal.Reason != c.reason || !strings.Contains(refusal.Message, c.words) {
			t.Errorf("got %#v, want %s with %q", err, c.reason, c.words)
		}
	}
}

func TestWhichProgramRunsAsWhichVersion(t *testing.T) {
	low := profile(v1alpha1.ProfileLowNodeUtilization)
	for name, c := range map[string]struct {
		changes    []change
		run, trial string
	}{
		"Stowage":             {nil, "stowage-control scheduler --emulated-version=1.35", "--emulated-version=1.35"},
		"stock":               {[]change{low}, "stowage-control scheduler --stock --emulated-version=1.35", "--stock --emulated-version=1.35"},
		"a newer tenant":      {[]change{tenantAt("1.40")}, "stowage-control scheduler --emulated-version=1.37", "--emulated-version=1.37"},
		"an unknown tenant":   {[]change{neverAnswered}, "stowage-control scheduler", "--emulated-version=1.37"},
		"an old stock image":  {[]change{low, image("example/kube-scheduler:v1.34.1@sha256:00")}, "kube-scheduler --emulated-version=1.34", "--stock --emulated-version=1.34"},
		"a newer stock image": {[]change{low, tenantAt("1.38"), image("example/kube-scheduler:v1.39.0-eks")}, "kube-scheduler --emulated-version=1.38", "--stock --emulated-version=1.37"},
	} {
		s := mustRender(t, c.changes...)
		pod := s.template(nil).Spec
		run, _, _ := strings.Cut(strings.Join(slices.Concat(pod.Containers[0].Command, pod.Containers[0].Args), " "), " --config")
		if trial := strings.Join(s.Trial.Flags, " "); run != c.run || trial != c.trial {
			t.Errorf("%s: runs %q after a trial with %q, want %q and %q", name, run, trial, c.run, c.trial)
		}
		if got := pod.InitContainers[0].Image; got != "localhost/stowage-control:v1" {
			t.Errorf("%s: waits with the image %s", name, got)
		}
	}
}

func TestServingFlags(t *testing.T) {
	for name, c := range map[string]struct {
		tls     v1alpha1.ServingTLS
		oldest  string
		ciphers int
		first   string
	}{
		"by default":          {v1alpha1.ServingTLS{}, tls12, 6, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"},
		"Old":                 {v1alpha1.ServingTLS{Profile: v1alpha1.TLSOld}, tls10, 18, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"},
		"Modern":              {v1alpha1.ServingTLS{Profile: v1alpha1.TLSModern, Ciphers: []string{"AES128-SHA"}}, tls13, 0, ""},
		"Modern, but for 1.2": {v1alpha1.ServingTLS{Profile: v1alpha1.TLSModern, MinVersion: tls12}, tls12, 6, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"},
		"both kinds of name": {
			v1alpha1.ServingTLS{Profile: v1alpha1.TLSCustom, Ciphers: []string{"ECDHE-RSA-AES128-GCM-SHA256", "TLS_AES_128_GCM_SHA256"}}, tls12, 2, "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
		},
	} {
		flags, _, err := servingFlags(c.tls, nil, nil)
		all := strings.Join(flags, " ")
		oldest, ciphers, _ := strings.Cut(all, " --tls-cipher-suites=")
		if err != nil || oldest != "--tls-min-version="+c.oldest || strings.Count(ciphers, "TLS_") != c.ciphers || !strings.HasPrefix(ciphers, c.first) {
			t.Errorf("%s: got %s, %v", name, all, err)
		}
	}
}

func TestAConfigurationIsMadeFitForHosting(t *testing.T) {
	s := mustRender(t, configured(header+`
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf, qps: 7}
enableProfiling: true
delayCacheUntilActive: true
leaderElection: {leaderElect: false, leaseDuration: 1m, renewDeadline: 30s}
profiles:
- plugins: {score: {disabled: [{name: ImageLocality}]}}
  pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 3}}]
`), spec(func(s *v1alpha1.HostedSchedulerSpec) {
		s.LeaderElection.RenewDeadline = &metav1.Duration{Duration: 40 * time.Second}
	}))

	want := `apiVersion: kubescheduler.config.k8s.io/v1
clientConnection:
  acceptContentTypes: ""
  burst: 0
  contentType: ""
  kubeconfig: /etc/stowage/scheduler/kubeconfig
  qps: 7
enableProfiling: false
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  leaseDuration: 1m0s
  renewDeadline: 40s
  resourceLock: ""
  resourceName: kube-scheduler
  resourceNamespace: kube-system
  retryPeriod: 0s
profiles:
- pluginConfig:
  - args:
      hardPodAffinityWeight: 3
    name: InterPodAffinity
  plugins:
    score:
      disabled:
      - name: ImageLocality
  schedulerName: default-scheduler
`
	if diff := cmp.Diff(want, string(s.Files().Data[configFile])); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(s.Notes) != 4 {
		t.Errorf("want a note for each of four replacements, got %q", s.Notes)
	}
}

func TestWhomTheSchedulerActsAs(t *testing.T) {
	as := func(user string) change { return func(in *Input) { in.Tenant.User = user } }
	for name, c := range map[string]struct {
		change       change
		impersonates string
	}{
		"an administrator":            {as("admin"), ownAccount},
		"an unknown user":             {neverAnswered, ownAccount},
		"the account itself":          {as(ownAccount), ""},
		"that of another namespace":   {as("system:serviceaccount:gpus:stowage-scheduler"), ""},
		"anyone, for a stock profile": {profile(v1alpha1.ProfileNoScoring), ""},
	} {
		got, err := kubeconfig.Parse(mustRender(t, c.change).Files().Data[kubeconfigFile])
		if err != nil {
			t.Fatal(err)
		}
		if got.REST.Impersonate.UserName != c.impersonates || got.REST.BearerToken != "first" || len(got.Config.AuthInfos) != 1 {
			t.Errorf("%s: want only the current user, as %q, in:\n%s", name, c.impersonates, got.Data)
		}
	}
}

func TestWhatReplacesThePods(t *testing.T) {
	annotated := func(key string) change {
		return func(in *Input) { in.Owner.Annotations = map[string]string{key: "now"} }
	}
	before := mustRender(t, configured(header)).deployment(nil)
	for name, c := range map[string]struct {
		change   change
		replaces bool
	}{
		"a new token":            {kubeconfigWith("second"), true},
		"a new configuration":    {configured(header + "parallelism: 4"), true},
		"an upgraded tenant":     {tenantAt("1.36"), true},
		"the restart annotation": {annotated(v1alpha1.AnnotationRestart), true},
		"another annotation":     {annotated("note"), false},
		"scaling":                {spec(func(s *v1alpha1.HostedSchedulerSpec) { s.Replicas = new(int32(1)) }), false},
	} {
		after := mustRender(t, configured(header), c.change).deployment(nil)
		if diff := cmp.Diff(before.Spec.Template, after.Spec.Template); (diff != "") != c.replaces {
			t.Errorf("%s: want the pods replaced: %t; the template differs by %q", name, c.replaces, diff)
		}
	}
}

func TestWhoseResourcesCount(t *testing.T) {
	memory := func(amount string) *v1alpha1.Resources {
		return &v1alpha1.Resources{Requests: v1alpha1.Amounts{Memory: new(resource.MustParse(amount))}}
	}
	tuned := mustRender(t).deployment(nil)
	tuned.Spec.Template.Spec.Containers[0].Resources = memory("1Gi").Requirements()
	for want, c := range map[string]struct {
		live  *appsv1.Deployment
		given *v1alpha1.Resources
	}{"150Mi": {nil, nil}, "1Gi": {tuned, nil}, "2Gi": {tuned, memory("2Gi")}} {
		s := mustRender(t, spec(func(s *v1alpha1.HostedSchedulerSpec) { s.Resources = c.given }))
		if got := s.template(c.live).Spec.Containers[0].Resources.Requests.Memory().String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
