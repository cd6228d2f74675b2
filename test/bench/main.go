// Command bench measures the built binaries on the openb trace, each beside its
// baseline. docs/performance.md has the methods and the figures.
//
//	go run ./test/bench BENCHMARK TRACE-FOLDER
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var benchmarks = map[string]func(*bench, context.Context) error{
	"packing":    (*bench).packing,
	"simulate":   (*bench).simulateSpeed,
	"throughput": (*bench).throughput,
	"scale":      (*bench).scale,
	"idle":       (*bench).idle,
	"live":       (*bench).liveTrace,
	"startup":    (*bench).startup,
	"reaction":   (*bench).reaction,
	"admission":  (*bench).admission,
	"rollout":    (*bench).rollout,
	"autoscale":  (*bench).autoscale,
	"decision":   (*bench).decision,
	"dashboard":  (*bench).dashboard,
}

type bench struct {
	traces  string // the folder of openb CSVs
	scratch string
	stowage string // the built binary
	missed  []string
}

func main() {
	args := os.Args[1:]
	if len(args) == 1 && slices.Contains([]string{"admission", "rollout"}, args[0]) {
		args = append(args, "") // it needs no trace
	}
	if len(args) != 2 || benchmarks[args[0]] == nil {
		fmt.Fprintf(os.Stderr, "usage: go run ./test/bench %s TRACE-FOLDER\n", strings.Join(slices.Sorted(maps.Keys(benchmarks)), "|"))
		os.Exit(2)
	}
	if err := run(benchmarks[args[0]], args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(benchmark func(*bench, context.Context) error, traces string) (err error) {
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{traces: traces}
	if _, err := os.Stat(b.nodeFile()); err != nil && traces != "" {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "stowage-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if b.stowage, err = b.build(ctx, "stowage.dev/stowage/cmd/stowage"); err != nil {
		return err
	}
	if err := benchmark(b, ctx); err != nil {
		return err
	}
	if len(b.missed) > 0 {
		return errors.New("missed: " + strings.Join(b.missed, "; "))
	}
	fmt.Println("Every target is met.")
	return nil
}

// expect records a target that was missed, which fails the run once all is printed.
func (b *bench) expect(met bool, target string, args ...any) {
	if !met {
		b.missed = append(b.missed, fmt.Sprintf(target, args...))
	}
}

func (b *bench) build(ctx context.Context, pkg string) (string, error) {
	fmt.Fprintln(os.Stderr, "Building", pkg)
	binary := filepath.Join(b.scratch, path.Base(pkg))
	err := execute(exec.CommandContext(ctx, "go", "build", "-o", binary, pkg))
	return binary, err
}

// execute runs a command, and puts what it complained of into the error.
func execute(cmd *exec.Cmd) error {
	_, err := cmd.Output() // unlike Run, it keeps standard error
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, exit.Stderr)
	}
	return err
}

func median(values []float64) float64 { return percentile(values, 50) }

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}
