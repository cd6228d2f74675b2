package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

func (l *lab) rolloutArgs(line string) []string {
	return append(strings.Fields("rollout "+line), "--kubeconfig", l.dir.Kubeconfig(), "-n", l.name)
}

// steer runs `stowage rollout`, and checks its exit code. The texts must be on
// standard output if that is 0, and else on standard error.
func (l *lab) steer(line string, wantCode int, texts ...string) (stdout string) {
	l.Helper()
	stdout, stderr, code := stowage(l.T, l.rolloutArgs(line)...)
	if code != wantCode {
		l.Fatalf("stowage rollout %s exited with %d, want %d:\n%s%s", line, code, wantCode, stdout, stderr)
	}
	if code == 0 {
		wantText(l.T, stdout, texts...)
	} else {
		wantText(l.T, stderr, texts...)
	}
	return stdout
}

var watchAsr = fmt.Sprint("status asr --watch --timeout ", patience)

// watchUntil returns once `status --watch` has printed the text.
func (l *lab) watchUntil(text string) (end func() (rest string, exitCode int)) {
	l.Helper()
	return stowageUntil(l.T, text, l.rolloutArgs(watchAsr)...)
}

func TestCLISteersAnUpdate(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.newRollout("asr", 2, 0)
	rollout.Spec.Strategy.Manual = true
	l.create(rollout)
	l.steer(watchAsr, 0, "Running: 2 wanted, 2 available")

	l.steer("pause sro/asr", 0, "rollout.stowage.dev/asr paused\n")
	l.roll("asr", image("v2"))
	l.inState("asr", v1alpha1.PhasePaused, v1alpha1.ReasonPaused)
	l.steer("status asr", 0, "Phase    Paused", "0 updated", "stowage rollout resume asr -n "+l.name)
	l.steer("resume rollout/asr", 0, "resumed")
	l.inState("asr", v1alpha1.PhasePaused, v1alpha1.ReasonAwaitingResume)
	l.awaitImages("asr", map[string]int{"app": 1, "v2": 1})

	l.steer("cancel asr", 0, "cancelled")
	l.steer(watchAsr, 0, "Running (Cancelled): 2 wanted, 2 available, 0 still to go back")
	l.awaitImages("asr", map[string]int{"app": 2})

	// A watch outlasts the wait between two steps.
	l.steer("retry asr", 0, "retried")
	end := l.watchUntil("Paused (AwaitingResume)")
	l.steer("resume asr", 0, "resumed")
	rest, code := end()
	wantEqual(t, "exit code", code, 0)
	wantText(t, rest, "Running: 2 wanted, 2 available")
	l.awaitImages("asr", map[string]int{"v2": 2})
}

func TestCLIUndoesAndScales(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	l.deploy(l.newRollout("asr", 1, 0))
	for _, next := range []string{"v2", "v3"} {
		l.roll("asr", image(next))
		l.complete("asr")
	}
	var rows []string
	for line := range strings.Lines(l.steer("history asr", 0)) {
		const age = 3
		rows = append(rows, strings.Join(slices.Delete(strings.Fields(line), age, age+1), " "))
	}
	wantEqual(t, "history", rows, []string{"REVISION ROLE READY IMAGES CHANGE-CAUSE", "1 - 0/0 app -", "2 - 0/0 v2 -", "3 Current 1/1 v3 -"})
	l.steer("history asr --revision 2", 0, "image: v2")

	l.steer("undo asr", 0, "rolled back")
	l.awaitImages("asr", map[string]int{"v2": 1})
	l.complete("asr")
	l.steer("undo asr --to-revision 1", 0, "rolled back")
	l.steer("scale asr --replicas 3", 0, "scaled")
	l.steer(watchAsr, 0, "Running: 3 wanted, 3 available")
	l.awaitImages("asr", map[string]int{"app": 3})

	var printed v1alpha1.Rollout
	must(t, json.Unmarshal([]byte(l.steer("scale asr 0 -o json", 0, `"kind": "Rollout"`)), &printed))
	wantEqual(t, "replicas", printed.Spec.Replicas, new(int32(0)))
	l.awaitImages("asr", nil)
}

func TestCLIRefusesAVerbThatDoesNotApply(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	before := l.deploy(l.newRollout("asr", 1, 0))
	for line, want := range map[string]string{
		"cancel asr":               "cannot cancel Rollout asr: no update is under way",
		"resume asr":               "it is not paused",
		"retry asr":                "no update that was cancelled",
		"undo asr":                 "no earlier revision",
		"undo asr --to-revision 7": "no revision 7",
		"history asr --revision 7": "no revision 7",
		"pause tts":                `there is no Rollout "tts" in namespace ` + l.name,
		"delete tts":               `there is no Rollout "tts"`,
	} {
		wantEqual(t, line+": standard output", l.steer(line, 1, want), "")
	}
	wantEqual(t, "the Rollout", l.rollout("asr"), before)
}

func TestCLIWatchFailsWhenBlocked(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.deploy(l.newRollout("asr", 1, 0, percent(100)))
	l.roll("asr", percent(100), image("v2"))
	l.steer(watchAsr, 1, "the Rollout is Blocked (NoRoom)", "has 0% free", "maxUnavailable to 1")
	l.steer("status asr", 0, "Blocked (NoRoom)", "stowage rollout cancel asr")

	// The status from before the cancel must not end this watch.
	l.steer("cancel asr", 0)
	l.steer(watchAsr, 0, "Running (Cancelled)")
}

func TestCLIWatchFailsWhenPodsFail(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	rollout := l.newRollout("asr", 1, 0, neverReady, annotated(v1alpha1.AnnotationSandboxRunFor, "1ms"), annotated(v1alpha1.AnnotationSandboxExitCode, "1"))
	rollout.Spec.Restart.Policy = corev1.RestartPolicyNever
	l.create(rollout)
	l.steer(watchAsr, 1, "the Rollout is Failed (PodsFailed)")
}

func TestCLIWatchFailsWhenTimeRunsOut(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	l.deploy(l.newRollout("asr", 1, 0))
	l.roll("asr", image("v2"), neverReady)
	l.steer("status asr --watch --timeout 1s", 1, "gave up waiting after 1s")

	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) {
		spec.Strategy.ProgressDeadline = &metav1.Duration{Duration: time.Second}
	})
	l.steer(watchAsr, 1, "the Rollout is Paused (ProgressDeadlineExceeded)")
}

func TestCLIDeletes(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, "")
	l.create(l.newRollout("asr", 2, 0, slowToStop, neverReady))
	l.settle(2, "")
	end := l.watchUntil("Deploying")

	l.steer("delete asr --wait=false", 0, "deleted")
	rest, code := end()
	wantEqual(t, "the watch's exit code", code, 1)
	wantText(t, rest, "the Rollout is being deleted")
	l.steer("delete asr --timeout 1s", 1, "not gone yet: gave up waiting after 1s")
	wantEqual(t, "stopping pods", len(l.pods()), 2)

	l.steer(fmt.Sprint("delete asr --force --timeout ", patience), 0, "deleted")
	wantEqual(t, "pods", len(l.pods()), 0)
	l.steer("status asr", 1, "there is no Rollout")
}

func TestWhyExplainsAPodThatAwaitsItsRoom(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.deploy(l.newRollout("asr", 1, 1, percent(100), slowToStop))
	l.roll("asr", percent(100), image("v2"))
	l.awaitImages("asr", map[string]int{"app": 1, "v2": 1})
	pods := l.podsOf("asr")
	waiting := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })]
	wantText(t, l.stowage("why", waiting.Name, "-o", "json"),
		`"state": "AwaitingRoom"`, `"node": "`+l.node(1)+`"`, "room is made for it on "+l.node(1), "stowage rollout status asr -n "+l.name)
}

func TestCLICompletesNames(t *testing.T) {
	t.Parallel()
	l := newAdoptionLab(t, shared)
	l.submit("pod")
	l.create(l.newRollout("asr", 0, 1))
	l.create(l.manifest("web", 0))
	for line, want := range map[string]string{
		"why ":                         "pod",
		"why pod ":                     "",
		"rollout status sro/":          "sro/asr",
		"rollout adopt a --from ":      "web",
		"top other node/" + l.name:     "node/" + l.node(1),
		"doctor --namespace " + l.name: l.name,
	} {
		flags := []string{cobra.ShellCompRequestCmd, "--kubeconfig=" + shared.Kubeconfig(), "--namespace=" + l.name}
		offered, _, _ := strings.Cut(mustStowage(t, append(flags, strings.Split(line, " ")...)...), ":")
		wantEqual(t, line, strings.TrimSpace(offered), want)
	}
}
