package exit

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestTheCodeTellsUsageFromFailure(t *testing.T) {
	const hint = "Run 'program work --help' for usage."
	for line, want := range map[string]struct {
		code   int
		stderr string
	}{
		"work --size 1":               {OK, ""},
		"work --size 1 --fail":        {Failure, "Error: it failed\n"},
		"work --size 0":               {Usage, "Error: checking: too small\n" + hint},
		"work":                        {Usage, hint},
		"work --size one":             {Usage, hint},
		"work --size 1 more":          {Usage, hint},
		"work --size 1 --fail --fast": {Usage, hint},
		"rest":                        {Usage, "Run 'program --help' for usage."},
	} {
		work := &cobra.Command{Use: "work", Args: cobra.NoArgs}
		size, fail := work.Flags().Int("size", 0, ""), work.Flags().Bool("fail", false, "")
		work.Flags().Bool("fast", false, "")
		work.MarkFlagsMutuallyExclusive("fail", "fast")
		cobra.CheckErr(work.MarkFlagRequired("size"))
		work.RunE = func(*cobra.Command, []string) error {
			if *size == 0 {
				return fmt.Errorf("checking: %w", UsageError{errors.New("too small")})
			} else if *fail {
				return errors.New("it failed")
			}
			return nil
		}
		var stdout, stderr strings.Builder
		root := &cobra.Command{Use: "program"}
		root.AddCommand(work)
		root.SetArgs(strings.Fields(line))
		root.SetOut(&stdout)
		root.SetErr(&stderr)

		code := Report(Execute(t.Context(), root))
		if code != want.code || stdout.Len() > 0 || !strings.Contains(stderr.String(), want.stderr) || strings.Contains(stderr.String(), "--help") != (code == Usage) {
			t.Errorf("%s: exit code %d, want %d and %q in:\n%s%s", line, code, want.code, want.stderr, &stdout, &stderr)
		}
	}
}
