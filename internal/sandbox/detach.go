package sandbox

import (
	"context"
	"encoding/json"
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
func Detach(ctx context.Context, config Config) error {
	path, err := filepath.Abs(string(config.Dir))
	if err != nil {
		return err
	}
	dir := Dir(path)
	config.Dir = "" // it goes apart, as JSON cannot hold every path
	encoded, err := json.Marshal(config)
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

	cmd, err := self(context.WithoutCancel(ctx), config.Executable, Supervisor, path, string(encoded))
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

// runDetached takes the folder, and the rest of a [Config] as JSON.
func runDetached(ctx context.Context, args []string) error {
	config := Config{Notify: func(message string) { log.Print(message) }}
	if err := json.Unmarshal([]byte(args[len(args)-1]), &config); err != nil {
		return err
	}
	config.Dir = Dir(args[0])
	syscall.CloseOnExec(reportFD) // or the components would hold the pipe open
	parent := os.NewFile(reportFD, "report")
	s, err := Start(ctx, config)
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
