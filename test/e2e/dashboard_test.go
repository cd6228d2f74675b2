package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
)

// dashboardURL is one with its token.
type dashboardURL string

func (d dashboardURL) at(path, query string) string {
	return strings.Replace(string(d), "/?", path+"?", 1) + "&" + query
}

// startDashboard runs `stowage dashboard` until the test ends, or it is stopped.
func startDashboard(t *testing.T, kubeconfig string) (_ dashboardURL, stop func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "dashboard", "--kubeconfig", kubeconfig)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	if !strings.HasPrefix(line, "http://127.0.0.1:") {
		t.Fatalf("want a URL, and got %q", line)
	}
	return dashboardURL(strings.TrimSpace(line)), func() { must(t, cmd.Process.Signal(os.Interrupt)) }
}

func dashboardOf(t *testing.T, dir sandbox.Dir) dashboardURL {
	t.Helper()
	state, err := dir.State()
	must(t, err)
	return dashboardURL(state.URLs[sandbox.Dashboard])
}

// viewer looks at a lab through a dashboard.
type viewer struct {
	*lab
	page *tab
	url  dashboardURL
	tap  *wiretap
	stop func()
}

func TestTheDashboardInABrowser(t *testing.T) {
	t.Parallel()
	page, tap := newTab(t), newWiretap(t, shared)
	address, stop := startDashboard(t, writeFile(t, "%s", kubeconfigFor(tap.Server, "")))
	for _, chapter := range []struct {
		name string
		run  func(viewer)
	}{
		{"a new pod appears on its card without a reload", viewer.seesAPodAppear},
		{"the filter works by keyboard", viewer.filters},
		{"pinned cores are beside their card", viewer.seesCores},
		{"a waiting pod is explained as by why", viewer.seesAWaitingPod},
		{"a blocked rollout shows its shortfall", viewer.seesABlockedRollout},
		{"groups and quotas", viewer.seesGroupsAndQuotas},
		{"the what-if answers", viewer.asksWhatIf},
		{"markup stays text", viewer.seesMarkupAsText},
		{"a page without the token is refused", viewer.hasNoToken},
		{"a lost connection is told", viewer.losesItsConnections},
	} {
		t.Run(chapter.name, func(t *testing.T) {
			chapter.run(viewer{newLab(t, shared, 1, 2), &tab{t, page.ctx}, address, tap, stop})
		})
	}
	if writes := tap.take(); len(writes) > 0 {
		t.Errorf("the dashboard has written %q", writes)
	}
}

func (v viewer) openMap() {
	v.Helper()
	v.page.open(v.url.at("/", "group="+v.name))
	v.page.shows("#node-"+v.node(1), "× T4")
}

func (v viewer) onCard(pod *corev1.Pod) string {
	return fmt.Sprintf(`[data-uuid=%q] .compute a[href^="/pods/%s/%s?"]`, v.cardOf(pod), pod.Namespace, pod.Name)
}

func (v viewer) seesAPodAppear() {
	v.lab = newLab(v.T, shared, 1, 1)
	first := v.run("first", percent(30))
	v.openMap()
	v.page.shows(v.onCard(first), "first")
	v.page.awaitScript("true", `(document.querySelector(%q).focus(), window.neverReloaded = true)`, v.onCard(first))

	// It is drawn before the first, which is to keep the focus.
	second := v.run("second", percent(65))
	v.page.shows(v.onCard(second), "second")
	v.page.shows(".headline", "0.95 of 1")
	v.page.awaitScript("65", `(a => Math.round(100 * a.offsetWidth / a.parentNode.offsetWidth))(document.querySelector(%q))`, v.onCard(second))
	v.page.awaitScript("true first", `window.neverReloaded + " " + document.activeElement.textContent`)
	v.kill("first")
	v.page.lacks(v.onCard(first))

	v.page.follow(v.onCard(second))
	v.page.shows("#grant", "app", "65% and 10649Mi", v.cardOf(second))
	v.kill("second")
	v.page.shows("main", "there is no pod second")
}

func (v viewer) filters() {
	v.addNodes(3, "gpus: {count: 2, model: T4, memory: 16Gi}")
	pod := v.run("needle-"+v.name, percent(10))
	v.openMap()
	v.page.awaitScript("3", `document.querySelectorAll(".node").length`)
	v.page.press("/")
	// The driver sends the key's character even though the page has taken the key.
	v.page.awaitScript("search", `(document.activeElement.select(), document.activeElement.type)`)
	v.page.press("Needle-" + v.name)
	v.page.awaitScript("node-"+pod.Spec.NodeName, `[...document.querySelectorAll(".node")].map(node => node.id)`)
	v.page.shows(".headline", "0.1 by the pods that match")
	v.page.press("x")
	v.page.shows("main", "Nothing matches")
}

func (v viewer) seesCores() {
	l := newLabOf(v.T, shared, 1, "cpu: {sockets: 2, coresPerSocket: 4, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}")
	l.create(&v1alpha1.CPUProfile{ObjectMeta: metav1.ObjectMeta{Name: l.name}, Spec: v1alpha1.CPUProfileSpec{
		NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelNodeGroup: l.name}},
		Pools:        []v1alpha1.CPUPool{{Name: "default", Type: v1alpha1.PoolDefault, CPUs: "0-3,8-11"}, {Name: "radio", Type: v1alpha1.PoolExclusive, CPUs: "4-7"}},
	}})
	pod := l.run("pinned", percent(30), limit(v1alpha1.ResourcePrefixCores+"radio", "2"))
	v.page.open(v.url.at("/", "group="+l.name))
	socket := fmt.Sprintf(".socket:has(%s)", v.onCard(pod))
	v.page.shows(socket, "NUMA 1", "radio")
	v.page.awaitScript("2 of 4", `(run => run.querySelectorAll("a").length + " of " + run.querySelectorAll("a, i").length)(document.querySelector(%q))`, socket+" .run.Exclusive")
	v.page.shows(".pool", "radio", "pinned", "2/4 cores")
}

func (v viewer) seesAWaitingPod() {
	v.page.open(v.url.at("/waiting", "namespace="+v.name))
	v.run("a", percent(70))
	v.run("b", percent(70))
	v.refuse("late", percent(40))
	explanation, _, _ := strings.Cut(v.stowage("why", "late"), "\n")
	v.page.shows("article", strings.TrimPrefix(explanation, v.name+"/late "), "Free another 10% of "+v.node(1), "no more than 30%", "too little card compute free")
	v.kill("a")
	v.page.lacks("article")

	v.addNodes(3, "")
	v.submit("faulty", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "size", Operator: corev1.NodeSelectorOpGt, Values: []string{"7.5"}}}},
		}}}}
	})
	v.page.shows("article", "makes the scheduler fail", "must be an integer")
	v.create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: v.name, Name: "many"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(14)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "many"}}, Template: *v.template("many", percent(100)),
	}})
	v.page.shows("article + article", "many", "14 pods", "and 2 more", "Each is waiting")
	v.kill("faulty")
	must(v.T, v.DeleteAllOf(v.Context(), &appsv1.Deployment{}, client.InNamespace(v.name)))
}

func (v viewer) seesABlockedRollout() {
	v.deploy(v.newRollout("asr", 2, 0, percent(100)))
	v.page.open(v.url.at("/rollouts", "namespace="+v.name))
	v.page.shows("article", "Running", "Revision 1", "2 of 2 ready")
	v.roll("asr", percent(100), image("v2"))
	v.page.shows("article", "Blocked (NoRoom)", "needs 100% of one card", "has 0% free", "Revision 2", "stowage rollout cancel asr -n "+v.name)

	// A shell reads the command, and the patch in it does unblock the Rollout.
	arguments, err := exec.CommandContext(v.Context(), "sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+v.page.shows(".command code", "kubectl patch sro asr")).Output()
	must(v.T, err)
	_, patch, _ := strings.Cut(string(arguments), "\n-p\n")
	patch, _, _ = strings.Cut(patch, "\n")
	must(v.T, v.Patch(v.Context(), v.rollout("asr"), client.RawPatch(types.MergePatchType, []byte(patch))))
	v.awaitImages("asr", map[string]int{"v2": 2})
	v.page.shows("article", "Running", "Revision 2", "2 of 2 ready")
}

func (v viewer) seesGroupsAndQuotas() {
	group := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: v.name}, Spec: v1alpha1.NodeGroupSpec{MaxSize: new(int32(8)), HourlyPrice: "1.20"}}
	v.create(group)
	v.Cleanup(func() { must(v.T, v.Delete(context.WithoutCancel(v.Context()), group)) })
	group.Status = v1alpha1.NodeGroupStatus{Size: 3, Decisions: []v1alpha1.ScalingDecision{{Time: metav1.Now(), Action: v1alpha1.ActionScaleUp, Message: "for the pod late"}}}
	must(v.T, v.Status().Update(v.Context(), group))
	v.create(&v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: v.name, Name: "team"}, Spec: v1alpha1.GPUQuotaSpec{
		Limits: []v1alpha1.GPULimit{{Model: "T4", Cards: resource.MustParse("1.5")}, {Model: "*", Cards: resource.MustParse("1")}},
	}})
	v.run("share", percent(50))

	v.openMap()
	v.page.shows(".headline", "1.20 an hour", "0.90 of it for unused GPU")
	node := v.nodeNamed(v.node(1))
	v.edit(node, func() { node.Spec.Unschedulable = true })
	v.page.shows("main", "Cordoned", "Not counting 1.5")
	v.page.follow(`#tabs a[href^="/groups"]`)
	v.page.shows("#group-"+v.name, "3 nodes from 0 to 8", "3.60 an hour", "ScaleUp", "for the pod late")
	v.page.follow(`#tabs a[href^="/quotas"]`)
	v.page.shows(fmt.Sprintf(`[id="quota-%s/team"]`, v.name), "0.5 of 1.5 cards", "Each other model", "0 of 1 cards")
}

func (v viewer) plan(manifest string) {
	v.Helper()
	v.page.awaitScript("true", `(document.querySelector("textarea").value = %q, true)`, manifest)
	v.page.follow("form button")
}

func (v viewer) asksWhatIf() {
	v.page.open(v.url.at("/what-if", ""))
	manifest := fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: asr, namespace: %s}, spec: {replicas: 3, selector: {matchLabels: {app: asr}}, template: {metadata: {labels: {app: asr}},
spec: {nodeSelector: {stowage.dev/node-group: %[1]s}, containers: [{name: app, image: app, resources: {limits: {stowage.dev/gpu-percent: 60}}}]}}}}`, v.name)
	v.plan(manifest)
	v.page.shows("#answer", "3 pods", "1 can never fit", "has 40% free", "2 on "+v.node(1))

	// The answer, and what is typed, outlast the page's updates.
	faulty := strings.Replace(manifest, "percent: 60", "percent: 160", 1)
	v.plan(faulty)
	v.page.shows("#answer", "There is no plan", "160")
	before, err := v.page.evaluate(`document.querySelector("#tabs").textContent`)
	must(v.T, err)
	v.refuse("noise", percent(10), annotated(v1alpha1.AnnotationGPUModels, "none"))
	v.page.awaitScript("true", `document.querySelector("#tabs").textContent !== %q`, before)
	v.page.shows("#answer", "There is no plan")
	v.page.awaitScript(faulty, `document.querySelector("textarea").value`)
	v.kill("noise")
}

func (v viewer) seesMarkupAsText() {
	const markup = "</code></textarea><img src=x onerror=\"window.ran=1\"><script>window.ran=1</script> `date`"
	wantInert := func(selector string) {
		v.Helper()
		v.page.shows(selector, markup)
		v.page.lacks("main img, main script")
		v.page.awaitScript("undefined", "window.ran")
	}
	v.refuse("marked", percent(10), annotated("note", markup), annotated(v1alpha1.AnnotationGPUModels, markup))
	v.page.open(v.url.at("/pods/"+v.name+"/marked", ""))
	wantInert("#annotations")
	// This one comes by an update, and not with the page.
	v.create(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.name, Name: "marked"}, Reason: "Marked", Message: markup, ReportingController: "stowage-autoscaler",
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: v.name, Name: "marked", UID: v.pod("marked").UID},
	})
	wantInert("#events")
	v.page.open(v.url.at("/waiting", "namespace="+v.name))
	wantInert(".why")
	v.page.open(v.url.at("/", "node="+url.QueryEscape(markup)))
	wantInert("#filter")
	v.page.open(v.url.at("/what-if", ""))
	v.plan("kind: " + markup)
	v.page.shows("#answer", "There is no plan")
	v.page.lacks("main img, main script")
	v.kill("marked")
}

func (v viewer) hasNoToken() {
	address, _, _ := strings.Cut(string(v.url), "?")
	v.page.open(address)
	v.page.shows("body", "The token is missing")
	v.page.lacks("main")
}

func (v viewer) losesItsConnections() {
	v.openMap()
	v.page.shows("#link", "Live")
	v.tap.cut.Store(true)
	v.tap.CloseClientConnections()
	v.page.shows("#outage", "connection to the cluster has been lost", "This is how it was")
	v.page.shows("#link", "Not live")
	pod := v.run("meanwhile", percent(10))
	v.page.shows("#node-" + v.node(1))

	v.tap.cut.Store(false)
	v.page.lacks("#outage *")
	v.page.shows(v.onCard(pod))
	v.stop()
	v.page.shows("#outage", "connection to the dashboard is lost")
	v.page.shows("#link", "Not live")
}

func fetch(t *testing.T, method, address string, header http.Header, body string) (status int, _ http.Header, _ string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	must(t, err)
	if header != nil {
		request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header, string(text)
}

func TestTheDashboardAnswersOnlyItsOwnPages(t *testing.T) {
	t.Parallel()
	d := dashboardOf(t, shared)
	origin, _, _ := strings.Cut(string(d), "/?")
	form := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	for _, test := range []struct {
		name, method, url string
		header            http.Header
		body              string
		status            int
		want              string
	}{
		{"its URL", "GET", string(d), nil, "", 200, "Stowage"},
		{"through a tunnel", "GET", string(d), http.Header{"Host": {"localhost:1"}, "Origin": {"http://localhost:1"}}, "", 200, "Stowage"},
		{"no token", "GET", origin + "/waiting", nil, "", 401, "token is missing"},
		{"no token for a file", "GET", origin + "/static/live.js", nil, "", 401, "token is missing"},
		{"no token for a plan", "POST", origin + "/what-if", form, "manifest=x", 401, "token is missing"},
		{"a part of the token", "GET", string(d[:len(d)-1]), nil, "", 401, "missing or wrong"},
		{"another site's name", "GET", string(d), http.Header{"Host": {"127.0.0.1.example"}}, "", 403, "only to localhost"},
		{"another site's page", "POST", d.at("/what-if", ""), http.Header{"Origin": {"http://127.0.0.1:1"}}, "", 403, "other sites"},
		{"a write", "DELETE", d.at("/pods/default/a", ""), nil, "", 405, ""},
		{"too large a manifest", "POST", d.at("/what-if", ""), form, "manifest=" + strings.Repeat("x", 4<<20), 200, "over 4 MiB"},
	} {
		eventually(t, func() error { // the first page may come before the cluster is read
			status, header, text := fetch(t, test.method, test.url, test.header, test.body)
			return unless(status == test.status && strings.Contains(text, test.want) &&
				strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'"), fmt.Sprintf("%s: %d, %v\n%.500s", test.name, status, header, text))
		})
	}
	_, stderr, code := stowage(t, "dashboard", "--address", ":0", "--kubeconfig", shared.Kubeconfig())
	if wantText(t, stderr, "only on loopback"); code != 2 {
		t.Errorf("it exits with %d, want 2", code)
	}
}

func TestTheDashboardShowsOnlyWhatItsUserMayRead(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	config, err := clientcmd.LoadFromFile(shared.Kubeconfig())
	must(t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = l.name
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, kubeconfig))
	_, stderr, code := stowage(t, "dashboard", "--kubeconfig", kubeconfig)
	if wantText(t, stderr, `cannot list resource "nodeinventories"`); code != 1 {
		t.Errorf("it exits with %d, want 1", code)
	}

	named := metav1.ObjectMeta{Name: l.name}
	l.create(&rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
		{Verbs: []string{"list", "watch"}, APIGroups: []string{"", v1alpha1.GroupName}, Resources: []string{"nodes", "pods", "nodeinventories"}},
		{Verbs: []string{"list"}, APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"rollouts"}},
	}})
	l.create(&rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: l.name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: l.name}}})
	eventually(t, func() error {
		_, stderr, code := stowage(t, "top", "--kubeconfig", kubeconfig)
		return unless(code == 0, stderr)
	})
	d, _ := startDashboard(t, kubeconfig)
	_, _, text := fetch(t, "GET", d.at("/", "group="+l.name), nil, "")
	wantText(t, text, l.node(1), "nodegroups.stowage.dev is forbidden")
	_, _, text = fetch(t, "GET", d.at("/rollouts", ""), nil, "")
	wantText(t, text, "This cannot be shown", "cannot watch resource")
}
