// Package browser starts a headless Chromium, for tests and benchmarks.
package browser

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/chromedp/chromedp"
)

// ErrMissing is for a machine without a browser.
var ErrMissing = errors.New("found no Chromium or Chrome; install one, as with `apt-get install chromium`")

var programs = []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"}

// Start returns a context for chromedp's actions. The browser can reach nothing but loopback.
func Start(ctx context.Context) (_ context.Context, stop func(), _ error) {
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			continue
		}
		ctx, stop := chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(
			chromedp.ExecPath(path), chromedp.WindowSize(1440, 900), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it has none
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		))
		if err := chromedp.Do(ctx); err != nil {
			stop()
			return nil, nil, err
		}
		return ctx, stop, nil
	}
	return nil, nil, ErrMissing
}
