package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"stowage.dev/stowage/test/browser"
)

// tab is a page in a real browser.
type tab struct {
	*testing.T
	ctx context.Context
}

// newTab fails the test if a script throws or the content policy is broken.
func newTab(t *testing.T) *tab {
	t.Helper()
	ctx, stop, err := browser.Start(context.WithoutCancel(t.Context()))
	if errors.Is(err, browser.ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	var listening sync.WaitGroup
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err == nil && (message.IsException() || strings.Contains(message.String(), "Content Security Policy")) {
				t.Error("the browser says:", message)
			}
		}
	})
	t.Cleanup(func() { stop(); listening.Wait() })
	return &tab{t, ctx}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.T, chromedp.Do(ctx, actions...))
}

func (b *tab) open(url string) { b.Helper(); b.do(chromedp.Navigate(url)) }

// evaluate fails while a page is being replaced.
func (b *tab) evaluate(format string, args ...any) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
}

// awaitScript waits until an expression has a value.
func (b *tab) awaitScript(want, format string, args ...any) {
	b.Helper()
	eventually(b.T, func() error {
		got, err := b.evaluate(format, args...)
		return errors.Join(err, unless(got == want, fmt.Sprintf("%s is %q, want %q", fmt.Sprintf(format, args...), got, want)))
	})
}

// shows waits until an element is there, with the words in its visible text.
func (b *tab) shows(selector string, words ...string) (text string) {
	b.Helper()
	eventually(b.T, func() (err error) {
		if text, err = b.evaluate(`document.querySelector(%q).innerText`, selector); err != nil {
			page, _ := b.evaluate(`document.body.innerText`)
			return fmt.Errorf("there is no %s in:\n%s", selector, page)
		}
		return unless(!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }), fmt.Sprintf("want %q in %s, which has:\n%s", words, selector, text))
	})
	return text
}

func (b *tab) lacks(selector string) {
	b.Helper()
	b.awaitScript("0", `document.querySelectorAll(%q).length`, selector)
}

// follow opens a link by keyboard.
func (b *tab) follow(selector string) {
	b.Helper()
	b.awaitScript("true", `(link => (link.focus(), link === document.activeElement && link.tabIndex >= 0))(document.querySelector(%q))`, selector)
	b.press("\r")
}

func (b *tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }
