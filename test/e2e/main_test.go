// Package e2e tests Stowage against real control planes, through the sandbox.
// The test binary doubles as the stowage command, which spares linking twice.
package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/internal/cli"
	"stowage.dev/stowage/internal/control"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

const asCommand = "STOWAGE_TEST_AS_COMMAND"

// testsAtOnce is the default for -parallel. These tests mostly wait, so the number of cores is no guide.
const testsAtOnce = "6"

// shared is the sandbox of all tests that need none of their own. Each brings
// its own nodes and namespace.
var shared sandbox.Dir

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		if len(os.Args) > 1 && os.Args[1] == stockScheduler {
			os.Exit(runStockScheduler(os.Args[2:]))
		}
		if len(os.Args) > 1 && os.Args[1] == string(manifests.ControlProgram) {
			os.Exit(control.Main(os.Args[2:]))
		}
		os.Exit(cli.Main())
	}
	ctrllog.SetLogger(logr.Discard())
	if err := runWithSandbox(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithSandbox(m *testing.M) error {
	dir, err := os.MkdirTemp("", "stowage-e2e-")
	if err := errors.Join(err, os.Setenv(asCommand, "true")); err != nil {
		return err
	}
	if err := flag.Set("test.parallel", testsAtOnce); err != nil {
		return err
	}
	running, err := sandbox.Start(context.Background(), sandbox.Config{Dir: sandbox.Dir(dir)})
	if err != nil {
		return err
	}
	shared = running.Dir
	code := m.Run()
	running.Stop()
	if code != 0 {
		return fmt.Errorf("the shared sandbox's logs are kept in %s", dir)
	}
	return os.RemoveAll(dir)
}

// stowage runs the command as a user would.
func stowage(t *testing.T, args ...string) (stdout, stderr string, exitCode int) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), os.Args[0], args...) // cleanups call it too
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func mustStowage(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, exitCode := stowage(t, args...)
	if exitCode != 0 {
		t.Fatalf("stowage %v exited with %d:\n%s", args, exitCode, stderr)
	}
	return stdout
}

// stowageUntil returns once the command has printed the text. The function waits for its end.
func stowageUntil(t *testing.T, text string, args ...string) (end func() (rest string, exitCode int)) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	output := bufio.NewReader(pipe)
	for seen := ""; !strings.Contains(seen, text); {
		line, err := output.ReadString('\n')
		if seen += line; err != nil {
			t.Fatalf("stowage %v ended (%v) without %q:\n%s", args, cmd.Wait(), text, seen)
		}
	}
	return func() (string, int) {
		t.Helper()
		rest, err := io.ReadAll(output)
		must(t, err)
		_ = cmd.Wait() // the exit code tells
		return string(rest), cmd.ProcessState.ExitCode()
	}
}

// patience is generous for a busy machine, yet well under the five minutes after
// which the scheduler retries a pod by itself. A missing queueing hint fails a test.
const patience = 90 * time.Second

// eventually waits until check returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 25*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		t.Fatalf("after %s: %v", patience, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
