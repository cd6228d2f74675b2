// Package e2e tests Stowage against real control planes, through the sandbox.
// The test binary doubles as the stowage command, which spares linking twice.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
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
	if err := collectLessOften(); err != nil {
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

// collectLessOften trades memory for time in the processes that the tests start, unless the caller has chosen.
func collectLessOften() error {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return errors.Join(os.Setenv("GOGC", "300"), os.Setenv("GOMEMLIMIT", "1500MiB"))
}
