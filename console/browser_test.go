package console_test

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/chromedp/chromedp/remote"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/scripts/servers"
)

// One browser serves all of these, one tab at a time, since a hidden tab does not refresh.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	browser, closeBrowser := remote.NewAllocator(context.Background(), startChromium(t))
	defer closeBrowser()
	for name, test := range map[string]func(*tab){
		"a transfer is sent by keyboard, and its waterfall read": sendTransfer,
		"a parked aggregate is retried until it clears":          retryUntilClear,
		"a skip is asked about first":                            skipAfterAsking,
		"users' text stays text, and integers keep every digit":  showTextAsText,
		"the overview follows the load and a rebuild":            followOverview,
	} {
		t.Run(name, func(t *testing.T) { test(newTab(browser, start(t, console.Config{}))) })
	}
}

func startChromium(t *testing.T) string {
	if _, err := exec.LookPath("chromium"); err != nil {
		return servers.Own(t, "chromium").URL // scripts/test installs it; plain go test skips
	}
	server, err := servers.Start("chromium", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server.URL
}

type tab struct {
	*service
	ctx context.Context
}

// newTab fails the test if the page throws, or breaks its content security policy.
func newTab(browser context.Context, s *service) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{s, ctx}
	p.run(chromedp.EmulateViewport(1280, 900))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && message.Source != "network" {
				s.t.Errorf("the browser says: %s", message)
			}
		}
	}()
	s.t.Cleanup(func() {
		closeTab()
		<-done
	})
	s.openAccounts()
	return p
}

func (p *tab) run(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *tab) evaluate(expression string) string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](expression))
	if err != nil {
		p.t.Fatal(err)
	}
	return text
}

func (p *tab) visit(page string) {
	p.t.Helper()
	p.run(chromedp.Navigate("about:blank"), chromedp.Navigate(p.url+"#/"+page))
}

// see waits until what a selector selects has each of the texts, in order, and returns all that it has.
func (p *tab) see(selector string, texts ...string) (shown string) {
	p.t.Helper()
	for began := time.Now(); time.Since(began) < patience/2; time.Sleep(30 * time.Millisecond) {
		shown = p.evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => "|" + e.innerText).join("").replace(/\s+/g, " ")`, selector))
		rest, found := shown, shown != ""
		for i := 0; i < len(texts) && found; i++ {
			_, rest, found = strings.Cut(rest, texts[i])
		}
		if found {
			return shown
		}
	}
	p.t.Fatalf("%s shows %q, not %q, on the page:\n%s", selector, shown, texts, p.evaluate("document.body.innerText"))
	return ""
}

func (p *tab) focus(selector string) {
	p.t.Helper()
	p.see(selector)
	p.evaluate(fmt.Sprintf(`document.querySelector(%q).focus(), ""`, selector))
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.run(chromedp.KeyEvent(keys))
}

func (p *tab) activate(selector string) {
	p.t.Helper()
	p.focus(selector)
	p.press(kb.Enter)
}

func (p *tab) expectBalance(id string, want int64) {
	p.t.Helper()
	if account, err := p.Accounts.Get(p.t.Context(), p.node, id); err != nil || account.Value.Balance != want {
		p.t.Fatalf("%s has %d, want %d: %v", id, account.Value.Balance, want, err)
	}
}

func sendTransfer(p *tab) {
	p.visit("send")
	p.see("[name=command] :checked", "open")
	p.focus("[name=command]")
	p.press("t\talice\t\tbob\t25\t" + "accepted > " + bank.TransferChain + kb.Enter)
	p.see(".hop", "accepted transfer", "committed transfer", "balance 975", "handled(transfers)", "committed credit", "handled(statement) credit → account bob")
	p.see(".waterfall tbody tr", "transfer → account alice committed v2 transfer-started", "transfers saga handled", "credit → account bob committed v2 credited", "statement view handled")
	starts := p.evaluate(`[...document.querySelectorAll(".command .bar")].map(bar => parseFloat(bar.style.left) > 0).join()`)
	if starts != "false,true" {
		p.t.Errorf("whether the transfer's bar and the credit's begin after zero: %s", starts)
	}
	p.expectBalance("bob", 25)

	p.press(kb.Enter)
	p.see(".notice", "nothing new happened")
	p.expectBalance("bob", 25)

	// An edit makes a new request. This one's payee is absent, so it is refunded.
	p.focus("[name=wait]")
	p.evaluate(`document.activeElement.value = ""`)
	p.focus("[name=to]")
	p.press(kb.End + "by" + kb.Enter)
	p.see(".notice", "aggregate.not-found", "The command itself committed")
	p.activate(".footnote a")
	p.see("h1", "Chain")
	p.see(".waterfall tbody tr", "transfer → account alice", "credit → account bobby rejected", "refund → account alice compensation committed")
	p.expectBalance("alice", 975)
}

func retryUntilClear(p *tab) {
	p.park("stuck", 40)
	p.visit("")
	p.see("#health", "Needs attention")
	p.activate(".notice a")
	p.see(".parked", "screening parked account alice at version 2", errScreening.Error())
	p.activate(".parked .primary")
	p.see(".parked", "failed again", "1 retry")

	// The button has kept the focus through every refresh.
	p.failure.Store(nil)
	p.press(kb.Enter)
	p.see("main", "screening has cleared account alice", "Nothing is parked")
	p.see("#health", "Healthy")
	if got := p.screened.Load(); got != 40 {
		p.t.Errorf("screened %d, want 40", got)
	}
}

func skipAfterAsking(p *tab) {
	p.park("stuck", 40)
	p.visit("chain?aggregate=account&id=alice&requestId=stuck")
	p.see(".waterfall", "screening reactor parked")
	p.activate("[aria-label^=Skip]")
	p.see("dialog", "Skip version 2 of account alice?")
	p.press(kb.Enter) // Cancel has the focus
	p.catchUp()
	p.expect("api/parked", "", 200, "stuck")

	p.activate("[aria-label^=Skip]")
	p.activate("dialog .danger")
	p.see(".waterfall", "screening reactor skipped")
	p.see(".notice", "cleared")
}

func showTextAsText(p *tab) {
	const huge = "9223372036854775805"
	p.visit("send?command=open")
	p.focus("[name=id]")
	p.press(markup + "\t\t" + markup + "\t" + huge + kb.Enter)
	p.see(".notice", "Reached settled")
	p.expectBalance(markup, 1<<63-3)
	p.do(p.ScheduleDeposit.To(markup, bank.ScheduleDeposit{Amount: 1<<53 + 1, At: time.Now().Add(time.Hour)}), baton.RequestID(markup))

	query := "?aggregate=account&id=" + url.QueryEscape(markup)
	for page, texts := range map[string][]string{
		"aggregates":         {markup, huge},
		"aggregates" + query: {markup, "deposit-scheduled amount 9007199254740993", "opened", huge},
		"log":                {markup, "9007199254740993", markup, huge},
		"timers":             {markup, markup, "9007199254740993"},
		"chain" + query + "&requestId=" + url.QueryEscape(markup): {"schedule-deposit → account " + markup},
	} {
		p.visit(page)
		p.see("main", texts...)
		if made := p.evaluate(`document.querySelector("main img")?.outerHTML ?? ""`); made != "" {
			p.t.Errorf("%s made an element of text: %s", page, made)
		}
	}
}

func followOverview(p *tab) {
	p.visit("")
	p.see("main", "Entries in the log 2", "statement view", "running", "this node", "4 partitions")
	p.eventually("the charts show the load", func() bool {
		p.do(p.Deposit.To("alice", bank.Deposit{Amount: 1}))
		legends := p.see(".legend")
		return !strings.Contains(legends, "succeeded 0 ") && !strings.Contains(legends, "–")
	})

	p.activate("[aria-label='Rebuild ledger']")
	p.see("dialog", "Rebuild ledger?")
	p.held.Lock()
	defer p.held.Unlock()
	p.activate("dialog .danger")
	p.see("tr:has(progress)", "ledger", "rebuilding", "%")
}
