package commandbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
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

// restateCounter runs [driveRestate] in a network namespace that has only loopback, because the
// server asks GitHub for its latest release at each start, and no setting stops that.
func restateCounter(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := onFolder(ctx, func(folder string) error {
		if err := runPeer(ctx, "restate", folder, "install"); err != nil {
			return err
		}
		role := harness.Command(ctx, restateRole, folder, d.String())
		confined := exec.CommandContext(ctx, "unshare", append([]string{"--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, role.Args...)...)
		confined.Env, confined.Stderr = role.Env, role.Stderr
		confined.Cancel = func() error { return confined.Process.Signal(syscall.SIGTERM) }
		text, err := confined.Output()
		if err != nil {
			return fmt.Errorf("running Restate in a network namespace: %w", err)
		}
		return json.Unmarshal(text, &t)
	})
	return t.sample(), err
}

// driveRestate sends the HTTP scenario's requests to a new Restate server, after a warm-up.
func driveRestate(ctx context.Context, args []string) error {
	d, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	return withProcess(ctx, counterRole, nil, func(_ *process, counter string) error {
		server, err := servers.Start("../../bench/peers/restate", args[0])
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
		t, err := postDeposits(ctx, d, ingress, "/account/")
		if err != nil {
			return err
		}
		return errors.Join(auditRestate(ctx, admin, warmUp.Deposited+t.Deposited), report(t))
	})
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
