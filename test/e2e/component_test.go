package e2e

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"k8s.io/component-base/cli"
	kubescheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"stowage.dev/stowage/internal/sandbox"
)

// apiServer starts etcd and an API server, without scheduler, controllers or kubelets.
func apiServer(t *testing.T, emulatedVersion string) sandbox.Dir {
	t.Helper()
	server, err := sandbox.StartAPIServer(t.Context(), sandbox.Config{Dir: sandbox.Dir(t.TempDir()), EmulatedVersion: emulatedVersion})
	must(t, err)
	t.Cleanup(server.Stop)
	return server.Dir
}

// start runs a command of `stowage-control` until the test ends, or it is sent a signal.
func start(t *testing.T, component sandbox.Component, flags ...string) (stop func(syscall.Signal)) {
	t.Helper()
	return startSelf(t, append([]string{sandbox.ChildCommand, string(component)}, flags...)...)
}

func startScheduler(t *testing.T, flags ...string) {
	t.Helper()
	start(t, sandbox.Scheduler, append(flags, "--secure-port=0")...)
}

// stockScheduler is the first argument that makes the test binary an unchanged kube-scheduler.
const stockScheduler = "kube-scheduler"

func runStockScheduler(flags []string) int {
	command := kubescheduler.NewSchedulerCommand()
	command.SetArgs(flags)
	return cli.Run(command)
}

func startSelf(t *testing.T, args ...string) (stop func(syscall.Signal)) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Stderr = &output
	_, err := cmd.StdinPipe() // a component ends when this closes
	must(t, errors.Join(err, cmd.Start()))
	wait := sync.OnceValue(cmd.Wait)
	t.Cleanup(func() {
		if _ = wait(); t.Failed() {
			t.Logf("The log of %v:\n%s", args, &output)
		}
	})
	return func(signal syscall.Signal) {
		must(t, cmd.Process.Signal(signal))
		_ = wait()
	}
}

// freeAddress returns one on loopback.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
