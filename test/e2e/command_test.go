package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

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

func writeFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func textOfFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
