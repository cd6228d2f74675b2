package cli

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/simulate"
	"stowage.dev/stowage/internal/simulate/replay"
)

// markup is a report or a part of one. Its methods read it as a person would.
type markup string

// reported runs simulate with a report, and returns that and the standard output.
func reported(t *testing.T, nodes, pods string, flags ...string) (page markup, stdout string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.html")
	stdout, stderr, code := run(t, pods, append([]string{"simulate", "--nodes", write(t, nodes), "--pods", "-", "--report", path}, flags...)...)
	if code != 0 {
		t.Fatalf("exit code %d: %s", code, stderr)
	}
	return markup(contents(t, path)), stdout
}

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// all returns the groups of each match.
func (m markup) all(pattern string) (matches [][]string) {
	for _, match := range regexp.MustCompile("(?s)"+pattern).FindAllStringSubmatch(string(m), -1) {
		matches = append(matches, match[1:])
	}
	return matches
}

func (m markup) text() string {
	bare := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(m), " ")
	return strings.Join(strings.Fields(html.UnescapeString(bare)), " ")
}

func (m markup) mustSay(t *testing.T, phrases ...string) {
	t.Helper()
	_, body, _ := strings.Cut(string(m), "<body>")
	for _, phrase := range phrases {
		if text := markup(body).text(); !strings.Contains(text, phrase) {
			t.Errorf("%q is not in: %s", phrase, text)
		}
	}
}

func (m markup) section(t *testing.T, title string) markup {
	t.Helper()
	found := m.all("<h2>" + regexp.QuoteMeta(title) + "</h2>(.*?)</section>")
	if len(found) != 1 {
		t.Fatalf("found %d sections %q among %q", len(found), title, m.all("<h2>(.*?)</h2>"))
	}
	return markup(found[0][0])
}

// row returns the cells of the table row of that name.
func (m markup) row(t *testing.T, name string) (cells []float64) {
	t.Helper()
	found := m.all(`<th scope="row">` + regexp.QuoteMeta(name) + `(<.*?)</tr>`)
	if len(found) != 1 {
		t.Fatalf("found %d rows %q in: %s", len(found), name, m.text())
	}
	for _, cell := range markup(found[0][0]).all("<td>([^<]*)") {
		cells = append(cells, numberIn(t, cell[0]))
	}
	return cells
}

func numberIn(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(strings.NewReplacer(",", "", "%", "").Replace(text), 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

type spot struct{ X, Y float64 }

// line reads a chart's line off its axes' labels.
func (m markup) line(t *testing.T, name string) (spots []spot) {
	t.Helper()
	scale := func(tick string) func(string) float64 {
		ticks := m.all(tick)
		first, last := ticks[0], ticks[len(ticks)-1]
		return func(at string) float64 {
			share := (numberIn(t, at)/100 - numberIn(t, first[0])) / (numberIn(t, last[0]) - numberIn(t, first[0]))
			return numberIn(t, first[1]) + share*(numberIn(t, last[1])-numberIn(t, first[1]))
		}
	}
	x, y := scale(`<text x="([\d.]+)%" y="100%" dy="19">(.*?)<`), scale(`<text class="y" x="-8" y="([\d.]+)%" dy="4">(.*?)<`)
	for pair := range strings.FieldsSeq(m.all(`<polyline class="line ` + name + `" points="(.*?)"`)[0][0]) {
		across, down, _ := strings.Cut(pair, ",")
		spots = append(spots, spot{x(across), y(down)})
	}
	return spots
}

func areaUnder(line []spot) (area float64) {
	for i := 1; i < len(line); i++ {
		area += (line[i].X - line[i-1].X) * (line[i].Y + line[i-1].Y) / 2
	}
	return area
}

func near[T float64 | spot | []float64 | []spot](t *testing.T, what string, want, got T, margin float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, margin)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func decoded[T simulate.Result | replay.Result](t *testing.T, output string) (result T) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

const allocationChart = "Allocation against arrived demand"

func TestReportDrawsEachPodOfAShortRun(t *testing.T) {
	page, _ := reported(t, nodeHeader+"n,8000,1024,2,T4\n", podHeader+"a,1,1,1,700,\nb,1,1,1,700,\nplain,1,1,0,0,\nrefused,1,1,1,800,\nc,1,1,1,200,\n")
	chart := page.section(t, allocationChart)
	for _, policy := range placement.Policies() {
		near(t, string(policy), []spot{{0, 0}, {35, 35}, {70, 70}, {110, 70}, {120, 80}}, chart.line(t, string(policy)), 0.03)
	}
	near(t, "ideal", []spot{{0, 0}, {100, 100}, {120, 100}}, chart.line(t, "ideal"), 0.03)
	near(t, "numbers", []float64{70, 70, 70}, chart.row(t, "110.00%"), 0)
	page.mustSay(t, "This is a simulation", "their lines coincide", "5 pods from standard input")
}

func TestReportHasEachPolicysOwnResult(t *testing.T) {
	nodes, pods := nodeHeader, podHeader
	for i := range 40 {
		nodes += fmt.Sprintf("n%d,%d,65536,4,T4\n", i, 16000+8000*(i%3))
	}
	for i := range 600 {
		pods += fmt.Sprintf("p%d,%d,1024,1,%d,\n", i, 500+1000*(i%4), []int{100, 130, 240, 370, 50, 1000, 610}[i%7])
	}
	placementsPath := filepath.Join(t.TempDir(), "out.csv")
	page, stdout := reported(t, nodes, pods, "--policy=fgd", "-o=json", "--placements", placementsPath)
	all, end := page.section(t, allocationChart), page.section(t, "The end, enlarged")
	idle, refusals := page.section(t, "Idle GPU by cause"), page.section(t, "Refused pods by reason")

	for column, policy := range placement.Policies() {
		alone, placements := simulated(t, nodes, pods, "--policy="+string(policy), "-o=json")
		if policy == placement.FGD && (stdout != alone || contents(t, placementsPath) != placements) {
			t.Errorf("--report changed the placements or the output: %s", cmp.Diff(alone, stdout))
		}
		want := decoded[simulate.Result](t, alone)
		page.mustSay(t, fmt.Sprintf("%s %.2f%% allocated %.2f of 160 cards %d pods placed, %d refused %.2f%% when demand reached 100%%",
			policy, want.AllocatedPercent, want.AllocatedCards, want.Placed, want.Refused, *want.AllocatedPercentAtFullDemand))
		for _, chart := range []markup{all, end} {
			line := chart.line(t, string(policy))
			near(t, "last point", spot{want.DemandedCards / 1.6, want.AllocatedPercent}, line[len(line)-1], 0.03)
			full := slices.IndexFunc(line, func(s spot) bool { return s.X > 99.98 })
			near(t, "at full demand", *want.AllocatedPercentAtFullDemand, line[full].Y, 0.03)
			if len(line) > 403 {
				t.Errorf("%s has %d points", policy, len(line))
			}
		}
		if start := end.line(t, string(policy))[0]; start.X < 50 || start.Y < 50 {
			t.Errorf("the enlarged end starts at %v", start)
		}
		for _, cause := range want.Idle {
			near(t, cause.Cause, cause.Cards, idle.row(t, cause.Cause)[column], 0)
		}
		for _, refused := range want.Refusals {
			near(t, refused.Reason, float64(refused.Pods), refusals.row(t, refused.Reason)[column], 0)
		}
	}
}

// The times are those of TestReplayReportsBothAutoscalers.
func TestReportDrawsAReplay(t *testing.T) {
	const trace = "a,1,1,1,1000,0,3600\nb,1,1,1,1000,0,36000\nc,1,1,1,1000,600,36600\nhuge,1,1,4,1000,0,99\n"
	page, stdout := reported(t, t4Group, traceHeader+trace, "--autoscale")
	if diff := cmp.Diff(replayed(t, t4Group, trace), stdout); diff != "" {
		t.Errorf("--report changed the output:\n%s", diff)
	}
	second, drained, end := 600/3600.0, 4500/3600.0, 37500/3600.0
	near(t, "nodes", []spot{{0, 0}, {0, 1}, {second, 1}, {second, 2}, {drained, 2}, {drained, 1}, {end, 1}, {end, 0}},
		page.section(t, "Nodes, movable pods").line(t, "stowage"), 0.005)
	near(t, "cost", []spot{{0, 0}, {second, 0.5}, {drained, 7}, {end, 34.5}}, page.section(t, "Cost so far, movable pods").line(t, "stowage"), 0.01)
	near(t, "costs", []float64{34.5, 61.5, 61.5, 61.5}, page.section(t, "The four runs").row(t, "Cost"), 0)
	near(t, "mean nodes", []float64{1.54, 1.92}, page.section(t, "Nodes, movable pods").row(t, "0 to 2 h"), 0)
	page.mustSay(t, "34.50 total cost 43.9% less than the baseline's 61.50", "The same as the baseline's 61.50", "1 pod left out: huge fits no node group")
}

func TestReportKeepsTheSumsOfASampledReplay(t *testing.T) {
	trace := traceHeader
	for i := range 200 {
		trace += fmt.Sprintf("p%d,1,1,1,%d,%d,%d\n", i, 300+i%8*100, 5000+i*701, 6000+i*701+i%5*1500)
	}
	page, stdout := reported(t, strings.Replace(t4Group, "hourlyPrice: 3, ", "", 1), trace, "--autoscale", "-o=json")
	want := decoded[replay.Result](t, stdout)
	for pods, both := range map[string]replay.Comparison{"movable": want.Movable, "pinned": want.Pinned} {
		held, paid := page.section(t, "GPUs held against demand, "+pods+" pods"), page.section(t, "GPU-hours so far, "+pods+" pods")
		near(t, "demand", want.FloorGPUHours, areaUnder(held.line(t, "demand")), 0.2)
		if points := len(held.line(t, "demand")); points > 202 {
			t.Errorf("demand has %d points", points)
		}
		for name, outcome := range map[string]replay.Outcome{"stowage": both.Stowage, "baseline": both.Baseline} {
			near(t, name+" held", outcome.GPUHours, areaUnder(held.line(t, name)), 0.2)
			line := paid.line(t, name)
			near(t, name+" paid", outcome.GPUHours, line[len(line)-1].Y, 0.1)
		}
	}
	page.mustSay(t, "hours stand in for cost", "Each step is the mean of 30 minutes")
}

func TestReportExplainsWhatItCannotChart(t *testing.T) {
	const card, noCard = nodeHeader + "n,8000,1024,1,T4\n", nodeHeader + "n,8000,1024,0,\n"
	const twoSizes = "nodeGroups:\n- {name: small, gpus: {count: 1, model: P4, memory: 8Gi}}\n- {name: large, gpus: {count: 1, model: L4, memory: 24Gi}}\n"
	const onTheSmallCard = "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {stowage.dev/gpu-models: P4}}, " +
		"spec: {containers: [{name: app, resources: {limits: {stowage.dev/gpu-memory: 4Gi}}}]}}\n"
	for _, tc := range []struct{ nodes, pods, want string }{
		{noCard, podHeader + "a,1,1,1,500,\n", "The nodes have no cards"},
		{twoSizes, onTheSmallCard, "Allocation above demand is no gain"},
		{card, podHeader + "a,1,1,0,0,\n", "No pod asks for a card"},
		{card, podHeader + "a,1,1,1,10,\n", "Demand never reached 100%"},
		{card, podHeader + "a,1,1,1,1000,\n", "Every policy filled every card"},
		{card, podHeader + "a,1,1,2,1000,\n", "0 pods placed, 1 refused"},
		{t4Group, traceHeader + "huge,1,1,4,1000,0,99\n", "No pod fits any node group"},
		{"nodeGroups: [{name: cpu}]\n", traceHeader + "a,1,1,0,0,5,5\n", "No time passes"},
		{"nodeGroups: [{name: cpu}]\n", traceHeader + "a,1,1,0,0,0,1\n", "CPU-hours so far"},
		{"nodeGroups: [{name: cpu, hourlyPrice: 0}]\n", traceHeader + "a,1,1,0,0,0,60\n", "0.00 total cost"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			page, _ := reported(t, tc.nodes, tc.pods, "--autoscale="+strconv.FormatBool(strings.HasPrefix(tc.pods, traceHeader)))
			page.mustSay(t, tc.want)
			if broken := page.all(`(NaN|Inf\b|Zgotmpl|\d{12})`); broken != nil {
				t.Errorf("the page has %q", broken)
			}
		})
	}
}

func TestReportStandsAloneAndKeepsNamesAsText(t *testing.T) {
	const name = `<img src=x>&lt;`
	folder := t.TempDir()
	nodes, pods, path := write(t, t4Group+"- {name: up, gpus: {count: 1, model: T4, memory: 16Gi}}\n"), filepath.Join(folder, name+".csv"), filepath.Join(folder, "out.html")
	if err := os.WriteFile(pods, []byte(traceHeader+"a,1,1,1,500,0,60\n"+name+",1,1,8,1000,0,60\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flag, refusal := range map[string]string{"--autoscale=false": "First under stowage, " + name + ":", "--autoscale": "left out: " + name} {
		if _, stderr, code := run(t, "", "simulate", flag, "--nodes", nodes, "--pods", pods, "--report", path); code != 0 {
			t.Fatalf("exit code %d: %s", code, stderr)
		}
		page := markup(contents(t, path))
		page.mustSay(t, refusal, "from "+name+".csv")
		outside := `(<(?:img|script|link|iframe|object)|<[^>]*\s(?:src|href|style|on\w+)=|url\(|@import|://|` + regexp.QuoteMeta(filepath.Dir(folder)) + `)`
		if found := page.all(outside); found != nil {
			t.Errorf("%s: the page has %q", flag, found)
		}
		sum := sha256.Sum256([]byte(page.all("<style>(.*)</style>")[0][0]))
		policy := html.UnescapeString(page.all(`http-equiv="Content-Security-Policy" content="(.*?)"`)[0][0])
		if want := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "';"; !strings.HasPrefix(policy, want) {
			t.Errorf("%s: the policy is %q; want %q", flag, policy, want)
		}
		charts := len(page.all(`class="chart"`))
		if charts == 0 || len(page.all(`role="img" aria-label="\w`)) != charts || len(page.all(`<summary>Numbers`)) != charts {
			t.Errorf("%s: not each of %d charts has a text alternative and numbers", flag, charts)
		}
	}
}

func TestReportRefusesABadPathBeforeTheRun(t *testing.T) {
	nodes, pods, folder := write(t, t4Group), write(t, traceHeader+"a,1,1,1,1000,5,10\n"), t.TempDir()
	out, link := filepath.Join(folder, "out"), filepath.Join(folder, "link.html")
	if err := os.Symlink(pods, link); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		flags []string
		want  string
	}{
		{[]string{"--report", filepath.Join(out, "out.html")}, "no such file or directory; name a file"},
		{[]string{"--report", filepath.Join(out, "out.html"), "--autoscale"}, "no such file"},
		{[]string{"--report", filepath.Join(pods, "out.html")}, "not a directory"},
		{[]string{"--report", folder}, "it is a folder"},
		{[]string{"--report", "-"}, "standard output"},
		{[]string{"--report", nodes}, "would overwrite an input"},
		{[]string{"--report", link}, "would overwrite an input"},
		{[]string{"--report", link, "--pods", filepath.Dir(pods)}, "would overwrite an input"},
		{[]string{"--report", out, "--placements", folder + "/./out"}, "name the same file"},
		{[]string{"--report", out, "--pods", write(t, podHeader+"a,many,1,1,1000,\n")}, "cpu_milli"},
	} {
		stdout, stderr, code := run(t, "", append([]string{"simulate", "--nodes", nodes, "--pods", pods}, tc.flags...)...)
		if code != 2 || stdout != "" || !strings.Contains(stderr, tc.want) {
			t.Errorf("%q: exit code %d, output %q and %q; want %q", tc.flags, code, stdout, stderr, tc.want)
		}
		if left, _ := os.ReadDir(folder); len(left) != 1 {
			t.Errorf("%q left %v", tc.flags, left)
		}
	}
}

func TestReportIsWrittenWholeOrNotAtAll(t *testing.T) {
	path, full := write(t, "the earlier page"), errors.New("disk full")
	err := reportFile(path).write(func(w io.Writer) error {
		fmt.Fprint(w, "half")
		return full
	})
	left, _ := os.ReadDir(filepath.Dir(path))
	if got := contents(t, path); !errors.Is(err, full) || got != "the earlier page" || len(left) != 1 {
		t.Errorf("got %v, with %q in the file and %v in its folder", err, got, left)
	}
}
