package commandbench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	restate "github.com/restatedev/sdk-go"
	restateserver "github.com/restatedev/sdk-go/server"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/scripts/servers"
)

// serveCounter is the role that Restate's server calls: a virtual object that adds to a balance.
func serveCounter(ctx context.Context, _ []string) error {
	deposit := restate.NewObjectHandler(func(ctx restate.ObjectContext, c bank.Deposit) (int64, error) {
		balance, err := restate.Get[int64](ctx, "balance")
		if err != nil {
			return 0, err
		}
		restate.Set(ctx, "balance", balance+c.Amount)
		return balance + c.Amount, nil
	})
	handler, err := restateserver.NewRestate().
		WithLogger(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}), true).
		Bidirectional(false).
		Bind(restate.NewObject("account").Handler("deposit", deposit)).
		Handler()
	if err != nil {
		return err
	}
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return serveHTTP(ctx, &http.Server{Handler: handler, Protocols: &protocols})
}

// restateCounter sends the HTTP scenario's requests to a new Restate server, after a warm-up.
func restateCounter(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := onFolder(ctx, func(folder string) error {
		return withProcess(ctx, counterRole, nil, func(_ *process, counter string) error {
			server, err := servers.Start("../../bench/peers/restate", folder)
			if err != nil {
				return err
			}
			defer server.Stop()
			admin, ingress := "http://127.0.0.1:"+server.File("admin.port"), strings.TrimPrefix(server.URL, "http://")
			if _, err := postJSON(ctx, admin+"/deployments", `{"uri": "http://`+counter+`"}`); err != nil {
				return err
			}
			warmUp, err := postDeposits(ctx, d/2, ingress, "/account/")
			if err != nil {
				return err
			}
			if t, err = postDeposits(ctx, d, ingress, "/account/"); err != nil {
				return err
			}
			return auditRestate(ctx, admin, warmUp.Deposited+t.Deposited)
		})
	})
	return t.sample(), err
}

func auditRestate(ctx context.Context, admin string, want int64) error {
	answer, err := postJSON(ctx, admin+"/query", `{"query": "SELECT sum(CAST(value_utf8 AS BIGINT)) AS held FROM state"}`)
	if err != nil {
		return err
	}
	var table struct{ Rows [1]struct{ Held int64 } }
	if err = json.Unmarshal(answer, &table); err == nil && table.Rows[0].Held != want {
		err = fmt.Errorf("the counters in Restate add up to %d, not %d", table.Rows[0].Held, want)
	}
	return err
}

func postJSON(ctx context.Context, url, body string) ([]byte, error) {
	answer, err := request(ctx, http.MethodPost, url, http.Header{"Accept": {"application/json"}}, []byte(body))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}
