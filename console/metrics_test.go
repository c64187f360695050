package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/adminapi"
)

func TestMetricsCountEachOutcomeUnderBoundedLabels(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, console.Config{}), t.Context()
	series := func(text string) int { return strings.Count(text, "\nbaton_") }
	before := series(s.expect("metrics", "", http.StatusOK))

	s.openAccounts()
	for range 3 {
		s.do(s.Deposit.To("alice", bank.Deposit{Amount: 1}), baton.RequestID("once"), baton.Wait("committed"))
	}
	_, _ = s.node.Execute(ctx, s.Withdraw.To("bob", bank.Withdraw{Amount: 1}), baton.Wait("committed"))
	for _, err := range s.node.Stream(ctx, s.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 1}), baton.Wait("accepted > committed > settled")) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for i := range 20 {
		_, _ = s.node.Execute(ctx, baton.Command{Aggregate: "account", ID: "a", Name: fmt.Sprint("made-up-", i)})
	}
	s.park("stuck", 1)
	s.catchUp()

	text := s.expect("metrics", "", http.StatusOK,
		`baton_commands_total{aggregate="account",command="deposit",context="bank",outcome="succeeded"} 1`+"\n",
		`baton_commands_total{aggregate="account",command="deposit",context="bank",outcome="duplicate"} 2`+"\n",
		`baton_commands_total{aggregate="account",command="withdraw",context="bank",outcome="rejected"} 1`+"\n",
		`baton_commands_total{aggregate="account",command="transfer",context="bank",outcome="succeeded"} 1`+"\n",
		`baton_commands_total{aggregate="account",command="transfer",context="bank",outcome="failed"} 1`+"\n",
		`baton_commands_total{aggregate="",command="",context="bank",outcome="rejected"} 20`+"\n",
		`baton_command_duration_seconds_count{context="bank",stage="committed"} 4`+"\n",
		`baton_command_duration_seconds_count{context="bank",stage="handled"} 3`+"\n",
		`baton_command_duration_seconds_bucket{context="bank",stage="settled",le="65.536"} 1`+"\n",
		`baton_entries_total{context="bank"} 8`+"\n", // with the saga's two credits
		`baton_subscription_parked{context="bank",kind="reactor",subscription="screening"} 1`+"\n",
		`baton_subscription_lag_entries{context="bank",kind="view",subscription="statement"} 0`+"\n",
		`baton_partitions_held{context="bank"} 4`+"\n", "go_goroutines")
	if after := series(text); after != before {
		t.Errorf("there were %d series, and are now %d", before, after)
	}
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	for _, problem := range problems {
		if strings.HasPrefix(problem.Metric, "baton_") {
			t.Errorf("%+v", problem)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestHealthShowsAStalledSubscriptionWhileOtherPartitionsGoOn(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	s.failure.Store(new(baton.Temporary(errScreening)))
	s.do(s.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 1}), baton.Wait("handled(transfers)"))
	s.eventually("only screening is behind, and it says why", func() bool {
		for _, sub := range decode[adminapi.Status](t, s.expect("api/status", "", http.StatusOK)).Subscriptions {
			if stuck := sub.Name == "screening"; stuck != (sub.Lag > 0) || stuck != (sub.Trouble != "") {
				return false
			}
		}
		return true
	})
	s.expect("api/health", "", http.StatusOK, "screening is retrying: screening is down")

	s.ahead.Store(int64(time.Minute))
	for i := range 16 {
		s.do(s.Open.To(fmt.Sprint("other-", i), bank.Open{Owner: "O"}))
	}
	if text := s.expect("api/health", "", http.StatusServiceUnavailable, "screening has stalled", "screening is down"); strings.Count(text, `"stalled"`) != 1 {
		t.Errorf("others are said to have stalled too: %s", text)
	}
	s.expect("metrics", "", http.StatusOK, `baton_subscription_stalled{context="bank",kind="reactor",subscription="screening"} 1`, `baton_healthy{context="bank"} 0`)

	s.failure.Store(nil)
	s.catchUp()
	s.expect("api/health", "", http.StatusOK, `{"healthy":true,"problems":[]}`)
}

func TestWorkingThroughOldEntriesIsNoStall(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	s := start(t, console.Config{}, func(s *service, _ *baton.Config) {
		baton.On(baton.NewProjection(s.App, "slow"), func(*baton.Meta, bank.Deposited) error { <-gate; return nil })
	})
	defer close(gate)
	s.openAccounts()
	for range 4 {
		s.do(s.Deposit.To("alice", bank.Deposit{Amount: 1}))
	}
	var status adminapi.Status
	for left := uint64(3); left > 0; left-- {
		gate <- struct{}{}
		s.eventually("the checkpoint moves", func() bool {
			status = decode[adminapi.Status](t, s.expect("api/status", "", http.StatusOK))
			var lag uint64
			for _, sub := range status.Subscriptions {
				lag += sub.Lag
			}
			return lag == left
		})
		s.expect("api/status", "", http.StatusOK) // the lag may have been read after the progress
		s.ahead.Add(int64(20 * time.Second))
	}
	status = decode[adminapi.Status](t, s.expect("api/status", "", http.StatusOK))
	if progress := status.Progress("slow"); progress.Stalled || progress.LagSeconds < 60 || !status.Healthy {
		t.Fatalf("got %+v and %+v, want a minute behind but healthy", progress, status.Problems)
	}
}

func TestAStoppedNodeIsUnhealthyButStillHasMetrics(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	if err := s.node.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect("api/health", "", http.StatusServiceUnavailable, `"not-ready"`, `"store"`)
	s.expect("metrics", "", http.StatusOK, `baton_ready{context="bank"} 0`)
}
