package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// timeLimit is the value of --timeout. 0 is none.
type timeLimit time.Duration

func (l *timeLimit) String() string { return time.Duration(*l).String() }

func (*timeLimit) Type() string { return "duration" }

func (l *timeLimit) Set(value string) error {
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 {
		return errors.New("give a time such as 90s or 5m, or 0 for no limit")
	}
	*l = timeLimit(parsed)
	return nil
}

func (l *timeLimit) addFlag(cmd *cobra.Command, usual time.Duration) {
	*l = timeLimit(usual)
	cmd.Flags().Var(l, "timeout", "How long to wait; 0 for no limit")
}

func (l *timeLimit) on(ctx context.Context) (context.Context, context.CancelFunc) {
	if *l == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(*l), fmt.Errorf("gave up waiting after %s (--timeout)", l))
}
