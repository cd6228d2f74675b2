package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"syscall"
)

// A detached supervisor writes one report to its parent and closes the pipe:
// readyReport, or why it could not start.
const (
	reportFD    = 3
	readyReport = "ready"
)

// Detach starts a sandbox under a supervisor that outlives this process, and
// returns once it schedules pods. [Dir.Down] stops it.
func Detach(ctx context.Context, dir Dir) error {
	path, err := filepath.Abs(string(dir))
	if err != nil {
		return err
	}
	if err := dir.prepare(); err != nil {
		return err
	}
	output, err := dir.openLog(Supervisor)
	if err != nil {
		return err
	}
	defer output.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()

	cmd, err := self(context.WithoutCancel(ctx), "", Supervisor, path)
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = path, output, output, []*os.File{reporter}
	if err := errors.Join(cmd.Start(), reporter.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Cancel() })()

	report, _ := io.ReadAll(reports) // whatever cut it short, the supervisor did not say that it is ready
	if string(report) == readyReport {
		return nil
	}
	ended := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(report) > 0:
		return errors.New(string(report))
	}
	return fmt.Errorf("the sandbox ended as it started (%w); see %s", ended, dir.Log(Supervisor))
}

func runDetached(ctx context.Context, dir Dir) error {
	syscall.CloseOnExec(reportFD) // or the components would hold the pipe open
	parent := os.NewFile(reportFD, "report")
	s, err := Start(ctx, Config{Dir: dir, Notify: func(message string) { log.Print(message) }})
	if err != nil {
		_, _ = io.WriteString(parent, err.Error())
		return err
	}
	defer s.Stop()
	// If nobody is there to be told, nobody knows that there is a sandbox to stop.
	if _, err := io.WriteString(parent, readyReport); errors.Join(err, parent.Close()) != nil {
		return errors.New("`stowage up` ended before the sandbox was ready")
	}
	return s.Wait(ctx)
}
