package cli

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandKeepsTheSameHabits(t *testing.T) {
	shorthands := map[string]string{"namespace": "n", "output": "o", "filename": "f", "watch": "w", "yes": "y"}
	types := map[string]string{"timeout": "duration", "dry-run": "bool", "force": "bool", "wait": "bool", "output": "format"}
	eachCommand(New(), func(cmd *cobra.Command) {
		name, flags := cmd.CommandPath(), cmd.Flags()
		if cmd.Short == "" || cmd.Long == "" || !strings.Contains(cmd.Example, name) {
			t.Errorf("%s lacks a Short, a Long, or an Example of itself", name)
		}
		if has := func(flag string) bool { return flags.Lookup(flag) != nil }; has("kubeconfig") != has("context") || has("kubeconfig") != has("namespace") {
			t.Errorf("%s has only some of --kubeconfig, --context and --namespace", name)
		}
		flags.VisitAll(func(flag *pflag.Flag) {
			if kind := flag.Value.Type(); flag.Shorthand != shorthands[flag.Name] || kind != cmp.Or(types[flag.Name], kind) || flag.Usage == "" {
				t.Errorf("%s --%s has the shorthand %q, the type %s and the usage %q", name, flag.Name, flag.Shorthand, kind, flag.Usage)
			}
		})
	})
}

func TestEveryExampleParses(t *testing.T) {
	// An invocation ends where the shell would take over.
	invocation := regexp.MustCompile(`(?m)(?:^|[|&]) +stowage ([^|>&#\\\n]+)`)
	eachCommand(New(), func(of *cobra.Command) {
		examples := invocation.FindAllStringSubmatch(of.Example, -1)
		if len(examples) == 0 {
			t.Errorf("found no invocation in the example of %s", of.CommandPath())
		}
		for _, example := range examples {
			cmd, args, err := New().Find(strings.Fields(example[1]))
			if err == nil {
				err = errors.Join(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
			}
			if err != nil {
				t.Errorf("stowage %s: %v", example[1], err)
			}
		}
	})
}
