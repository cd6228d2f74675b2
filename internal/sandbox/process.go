package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// stopPatience is how long a component has to stop before it is killed.
	stopPatience = 5 * time.Second
	// A component that dies sooner than steadyAfter is crashing, and is restarted ever more slowly.
	steadyAfter  = 10 * time.Second
	firstRestart = 100 * time.Millisecond
	lastRestart  = 5 * time.Second
	// crashesAtStart is how often a component may crash before starting is given up.
	crashesAtStart = 3
)

// self returns a command that runs a component from this binary. The component
// is killed if it has not stopped soon after ctx ends.
func self(ctx context.Context, executable string, component Component, flags ...string) (*exec.Cmd, error) {
	name := executable
	if executable == "" {
		var err error
		if name, err = os.Executable(); err != nil {
			return nil, err
		}
		// This path outlasts the file, which `go run` deletes and a rebuild replaces.
		if executable = name; runtime.GOOS == "linux" {
			executable = "/proc/self/exe"
		}
	}
	cmd := exec.CommandContext(ctx, executable, append([]string{ChildCommand, string(component)}, flags...)...)
	cmd.Args[0] = name
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopPatience
	// Ctrl-C must reach the supervisor alone, which stops the components in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

func (d Dir) openLog(component Component) (*os.File, error) {
	return os.OpenFile(d.Log(component), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// process is a component that is kept running.
type process struct {
	stop context.CancelFunc
	gone chan struct{}
}

func spawn(run func(context.Context)) process {
	ctx, stop := context.WithCancel(context.Background())
	p := process{stop, make(chan struct{})}
	go func() {
		defer close(p.gone)
		run(ctx)
	}()
	return p
}

// supervise runs a component until the sandbox stops.
func (s *Sandbox) supervise(component Component) {
	s.processes = append(s.processes, s.keepRunning(component))
}

func (s *Sandbox) keepRunning(component Component) process {
	return spawn(func(ctx context.Context) {
		for crashes := 0; ; {
			started := time.Now()
			err := s.runOnce(ctx, component)
			if ctx.Err() != nil {
				return
			}
			if crashes++; time.Since(started) > steadyAfter {
				crashes = 1
			}
			if crashes == crashesAtStart {
				s.giveUp(fmt.Errorf("%s keeps failing (%w); %s ends with:\n%s", component, err, s.Dir.Log(component), tail(s.Dir.Log(component))))
			}
			s.config.Notify(fmt.Sprintf("%s ended (%v); restarting it", component, err))
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(firstRestart<<min(crashes-1, 10), lastRestart)):
			}
		}
	})
}

// runOnce returns how the component ended, which is never as it should.
func (s *Sandbox) runOnce(ctx context.Context, component Component) error {
	cmd, err := self(ctx, s.config.Executable, component.program(), s.flagsOf(component)...)
	if err != nil {
		return err
	}
	log, err := s.Dir.openLog(component)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if _, err := cmd.StdinPipe(); err != nil { // see exitWithParent
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.recordPID(component, cmd.Process.Pid)
	defer s.recordPID(component, 0)
	if err := cmd.Wait(); err != nil {
		return err
	}
	return errors.New("exit status 0")
}

func tail(path string) string {
	data, _ := os.ReadFile(path) // a missing log has no tail
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
