package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/test/browser"
)

const (
	dashboardPods = 8000
	// longestFrame is the usual bound of a good response to input.
	longestFrame = 200 * time.Millisecond
)

// painted resolves once the selector has matched and been drawn, with the milliseconds since navigation began.
const painted = `new Promise(resolve => (function look() {
	requestAnimationFrame(() => document.querySelector(%q) ? setTimeout(() => resolve(performance.now())) : look())
})())`

// watchFrames keeps the longest time between two frames in window.worst.
const watchFrames = `window.worst = 0, (function tick(last) {
	requestAnimationFrame(now => { if (last) window.worst = Math.max(window.worst, now - last); tick(now) })
})(), 0`

func (b *bench) dashboard(ctx context.Context) error {
	_, trace, err := b.readTrace("default")
	if err != nil {
		return err
	}
	pods, err := b.podsOf(trace)
	if err != nil {
		return err
	}
	return b.inSandbox(ctx, []string{"--nodes", b.nodeFile()}, func(dir sandbox.Dir, _ time.Duration) error {
		client, clientErr := clientFor(dir)
		state, stateErr := dir.State()
		if err := errors.Join(clientErr, stateErr); err != nil {
			return err
		}
		waiting, err := submit(ctx, client, pods[:dashboardPods])
		if err != nil {
			return err
		}
		fmt.Printf("%d pods, of which %d wait.\n", dashboardPods, waiting)
		page, stop, err := browser.Start(ctx)
		if err != nil {
			return err
		}
		defer stop()
		page, cancel := context.WithTimeout(page, patience)
		defer cancel()
		v := &viewing{bench: b, page: page, client: client}
		stopServing, err := v.serve(dir)
		if err != nil {
			return err
		}
		err = errors.Join(v.paints(), v.responds())
		stopServing()
		v.url = state.URLs[sandbox.Dashboard]
		return errors.Join(err, v.paintsUnprepared())
	})
}

type viewing struct {
	*bench
	page   context.Context
	url    string
	client kubernetes.Interface
}

// serve starts `stowage dashboard`, which reads the cluster before it prints its URL.
func (v *viewing) serve(dir sandbox.Dir) (stop func(), _ error) {
	began, cmd := time.Now(), exec.CommandContext(v.page, v.stowage, "dashboard", "--kubeconfig", dir.Kubeconfig())
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	_, err = fmt.Fscanln(stdout, &v.url)
	fmt.Printf("`stowage dashboard` prints its URL after %.2f s.\n", time.Since(began).Seconds())
	return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }, err
}

// paintsUnprepared is for the sandbox's own dashboard, which reads nothing until it is opened.
func (v *viewing) paintsUnprepared() error {
	frame, frameErr := v.open("/", "main")
	whole, err := v.run(painted, ".node")
	fmt.Printf("The sandbox's own dashboard, opened for the first time: the page after %.2f s, and the map after %.2f s.\n", frame.Seconds(), whole.Seconds())
	return errors.Join(frameErr, err)
}

func (v *viewing) run(script string, args ...any) (time.Duration, error) {
	milliseconds, err := chromedp.Run(v.page, chromedp.Evaluate[float64](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	return time.Duration(milliseconds * float64(time.Millisecond)), err
}

func (v *viewing) open(path, selector string) (time.Duration, error) {
	if err := chromedp.Do(v.page, chromedp.Navigate(strings.Replace(v.url, "/?", path+"?", 1))); err != nil {
		return 0, err
	}
	return v.run(painted, selector)
}

// touch keeps the dashboard from answering with what it has worked out before.
func (v *viewing) touch() error {
	api := v.client.CoreV1().Pods(metav1.NamespaceDefault)
	oldest, err := api.List(v.page, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	return api.Delete(v.page, oldest.Items[0].Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64)})
}

func (v *viewing) paints() error {
	const rounds = 5
	first, err := v.open("/", ".node")
	if err != nil {
		return err
	}
	fmt.Printf("Seconds from navigation until the view is drawn\n%-52s %.2f\n", "Capacity, in a new browser", first.Seconds())
	v.expect(first <= 2*time.Second, "the very first paint within 2 s")
	for _, view := range [][3]string{{"Capacity", "/", ".node"}, {"Waiting", "/waiting", "article, .empty"}} {
		var seconds []float64
		for range rounds {
			touchErr := v.touch()
			took, err := v.open(view[1], view[2])
			if err := errors.Join(touchErr, err); err != nil {
				return err
			}
			if seconds = append(seconds, took.Seconds()); len(seconds) == 1 && view[0] == "Waiting" {
				explained, err := v.run(painted, "main:not(:has(.unexplained))")
				if err != nil {
					return err
				}
				fmt.Printf("%-52s %.2f\n", "Waiting, the first time, until all are explained", explained.Seconds())
			}
		}
		fmt.Printf("%-52s %.2f, at worst %.2f\n", fmt.Sprintf("%s after a change, median of %d", view[0], rounds), median(seconds), slices.Max(seconds))
		v.expect(slices.Max(seconds) <= 2, "%s within 2 s", view[0])
		if err := v.screenshot(view[0]); err != nil {
			return err
		}
	}
	return nil
}

// screenshot saves the page if SCREENSHOTS names a folder.
func (v *viewing) screenshot(name string) error {
	folder := os.Getenv("SCREENSHOTS")
	if folder == "" {
		return nil
	}
	png, err := chromedp.Run(v.page, chromedp.FullScreenshot(100))
	return errors.Join(err, os.WriteFile(folder+"/"+name+".png", png, 0o600))
}

func (v *viewing) responds() error {
	const changes, every = 100, 200 * time.Millisecond
	if _, err := v.open("/", ".node"); err != nil {
		return err
	}
	if _, err := v.run(watchFrames + `, window.before = document.querySelector(".headline").innerText, 0`); err != nil {
		return err
	}
	for range changes {
		if err := v.touch(); err != nil {
			return err
		}
		time.Sleep(every)
	}
	worst, worstErr := v.run(`window.before === document.querySelector(".headline").innerText ? NaN : window.worst`)
	began := time.Now()
	typeErr := chromedp.Do(v.page, chromedp.SendKeys(chromedp.CSS("input[type=search]"), "node-0777"))
	_, err := v.run(painted, "#node-openb-node-0777:only-child")
	if err := errors.Join(worstErr, typeErr, err); err != nil {
		return err
	}
	fmt.Printf("While a pod is deleted every %s, the longest frame of %s takes %d ms.\n", every, changes*every, worst.Milliseconds())
	fmt.Printf("From typing a node's name until it alone is drawn: %.2f s.\n", time.Since(began).Seconds())
	v.expect(worst <= longestFrame, "no frame over %s", longestFrame)
	return nil
}
