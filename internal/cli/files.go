package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/input"
)

const nodeFormats = "openb CSV, nodeGroups YAML, or the output of kubectl get nodes -o yaml"

func readNodes(cmd *cobra.Command, path string) ([]input.Machine, error) {
	machines, notes, err := input.ReadNodes(path, stdinOf(cmd))
	printNotes(cmd.ErrOrStderr(), notes)
	return machines, err
}

func printNotes(w io.Writer, notes input.Notes) {
	for _, line := range notes.Lines() {
		fmt.Fprintln(w, "Note:", printable(line))
	}
}

// stdinOf returns standard input as a reader that Ctrl-C interrupts.
func stdinOf(cmd *cobra.Command) io.Reader { return interruptible{cmd.Context(), cmd.InOrStdin()} }

type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	// The read may outlast this call, so it gets a buffer of its own.
	buffer, done := make([]byte, len(into)), make(chan error, 1)
	go func() {
		n, err := r.reader.Read(buffer)
		buffer = buffer[:n]
		done <- err
	}()
	select {
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	case err := <-done:
		return copy(into, buffer), err
	}
}
