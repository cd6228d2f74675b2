package hosted

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

// trialPatience is far above the usual fraction of a second.
const trialPatience = time.Minute

// trials ask the real scheduler whether it would start. Each takes a process:
// feature gates and the emulated version are global, and decide which plugins and arguments are valid.
type trials struct {
	// command runs this program's scheduler.
	command []string
	// faults holds what each trial printed. Tenants with like specs share an entry.
	faults *lru.Cache
	// oneAtATime bounds the memory.
	oneAtATime sync.Mutex
}

func newTrials() (*trials, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The scheduler is the operator's sibling, under whichever command a binary keeps the two.
	depth := slices.IndexFunc(os.Args[1:], func(arg string) bool { return arg == "operator" || strings.HasPrefix(arg, "-") })
	return &trials{command: slices.Concat([]string{self}, os.Args[1:1+max(depth, 0)], []string{"scheduler"}), faults: lru.New(4096)}, nil
}

// pass returns a refusal if the scheduler would not start.
func (t *trials) pass(ctx context.Context, spec *v1alpha1.HostedSchedulerSpec, trial render.Trial) error {
	fault, err := t.faultOf(ctx, trial)
	if err != nil || fault == "" {
		return err
	}
	where := "spec.featureGates or spec.leaderElection"
	if document, _ := documentOf(spec); document != nil {
		where = fmt.Sprintf("the ConfigMap %s, %s", document.Name, where)
	}
	return render.Refuse(v1alpha1.ReasonBadConfiguration, "As Kubernetes %s the scheduler would not start: %.700s. Correct %s", trial.Kubernetes, fault, where)
}

func (t *trials) faultOf(ctx context.Context, trial render.Trial) (string, error) {
	key := manifests.Hash(trial)
	if fault, known := t.faults.Get(key); known {
		return fault.(string), nil
	}
	t.oneAtATime.Lock()
	defer t.oneAtATime.Unlock()
	if fault, known := t.faults.Get(key); known { // the one before may have been the same
		return fault.(string), nil
	}
	fault, err := t.run(ctx, trial)
	if err != nil {
		return "", fmt.Errorf("trying the scheduler: %w", err)
	}
	t.faults.Add(key, fault)
	return fault, nil
}

func (t *trials) run(ctx context.Context, trial render.Trial) (fault string, _ error) {
	config, err := os.CreateTemp("", "stowage-trial-*.yaml")
	if err != nil {
		return "", err
	}
	defer os.Remove(config.Name())
	_, err = config.Write(trial.Config)
	if err := errors.Join(err, config.Close()); err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, t.command[0], slices.Concat(t.command[1:], trial.Flags, []string{"--check", "--config=" + config.Name()})...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// In a sandbox a process takes the end of its input for the death of its parent.
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	if err = cmd.Run(); err == nil {
		return "", nil
	} else if stdout.Len() > 0 {
		return strings.TrimSpace(stdout.String()), nil
	}
	for line := range strings.Lines(stderr.String()) {
		if strings.HasPrefix(line, "panic: ") {
			return strings.TrimSpace(line), nil
		}
	}
	return "", fmt.Errorf("%w: %s", err, &stderr)
}
