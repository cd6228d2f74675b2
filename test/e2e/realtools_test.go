//go:build realtools && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"stowage.dev/stowage/internal/sandbox"
)

// withRealPrograms is a name for this binary, under which it runs Kubernetes' components from the PATH.
const withRealPrograms = "with-real-programs"

var realPrograms = map[sandbox.Component]string{
	sandbox.APIServer: "kube-apiserver", sandbox.ControllerManager: "kube-controller-manager", sandbox.KubeScheduler: "kube-scheduler",
}

func init() {
	if len(os.Args) < 3 || filepath.Base(os.Args[0]) != withRealPrograms {
		return
	}
	if program, ok := realPrograms[sandbox.Component(os.Args[2])]; ok {
		if err := runForSandbox(program, os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// runForSandbox makes a program end with its sandbox, which shows its own end by closing standard input.
func runForSandbox(program string, args []string) error {
	runtime.LockOSThread() // Pdeathsig goes by the thread
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	return cmd.Run()
}

// realControlPlane configures a sandbox in which only etcd and Stowage come from this binary.
func realControlPlane(t *testing.T) sandbox.Config {
	t.Helper()
	for _, program := range realPrograms {
		realTool(t, program)
	}
	self, err := os.Executable()
	must(t, err)
	link := filepath.Join(t.TempDir(), withRealPrograms)
	must(t, os.Symlink(self, link))
	return sandbox.Config{Executable: link}
}

func realTool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; `make realtools` installs it, and runs these tests", err)
	}
	return path
}

// runsShare reports a plain cluster's cards, and has admission and the scheduler grant part of one.
func (p *plainCluster) runsShare(name string) {
	p.Helper()
	p.reportCards()
	p.setManageGPUs(p.node(1), "true")
	pod := p.run(name, scheduledBy(""), percent(30))
	if cards := p.grantOf(pod).Containers["app"].GPUs; len(cards) != 1 || cards[0].Percent != 30 {
		p.Fatalf("pod %s has the cards %+v, want 30%% of one", name, cards)
	}
}
