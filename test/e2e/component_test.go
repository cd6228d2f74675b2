package e2e

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"stowage.dev/stowage/internal/sandbox"
)

// apiServer starts etcd and an API server, without scheduler, controllers or kubelets.
func apiServer(t *testing.T, emulatedVersion string) sandbox.Dir {
	t.Helper()
	return apiServerWith(t, sandbox.Config{EmulatedVersion: emulatedVersion})
}

func apiServerWith(t *testing.T, config sandbox.Config) sandbox.Dir {
	t.Helper()
	config.Dir = sandbox.Dir(t.TempDir())
	server, err := sandbox.StartAPIServer(t.Context(), config)
	must(t, err)
	t.Cleanup(server.Stop)
	return server.Dir
}

// componentCommand has the test binary be one of a sandbox's components.
func componentCommand(ctx context.Context, t *testing.T, component sandbox.Component, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, os.Args[0], append([]string{sandbox.ChildCommand, string(component)}, flags...)...)
	_, err := cmd.StdinPipe() // a component ends when this closes
	must(t, err)
	return cmd
}

// start runs a component until the test ends, or it is sent a signal.
func start(t *testing.T, component sandbox.Component, flags ...string) (stop func(syscall.Signal)) {
	t.Helper()
	var output bytes.Buffer
	cmd := componentCommand(t.Context(), t, component, flags...)
	cmd.Stderr = &output
	must(t, cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	t.Cleanup(func() {
		if _ = wait(); t.Failed() {
			t.Logf("The log of %s %v:\n%s", component, flags, &output)
		}
	})
	return func(signal syscall.Signal) {
		must(t, cmd.Process.Signal(signal))
		_ = wait()
	}
}

func startScheduler(t *testing.T, flags ...string) {
	t.Helper()
	start(t, sandbox.Scheduler, append(flags, "--secure-port=0")...)
}

// freeAddress returns one on loopback.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// runToItsEnd is for a command of `stowage-control` that is to stop by itself.
func runToItsEnd(t *testing.T, component sandbox.Component, flags ...string) (stderr string, exitCode int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := componentCommand(ctx, t, component, flags...)
	output, _ := cmd.CombinedOutput()
	must(t, ctx.Err())
	return string(output), cmd.ProcessState.ExitCode()
}
