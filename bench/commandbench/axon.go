package commandbench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/baton-go/baton/bench/harness"
)

// axon runs peers/axon on a new PostgreSQL server, after twice as long for the JIT compiler.
func axon(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := onPostgres(ctx, func(location string) error {
		config, err := pgx.ParseConfig(location)
		if err != nil {
			return err
		}
		login := url.Values{"user": {config.User}, "password": {config.Password}, "sslmode": {"disable"}}
		jdbc := fmt.Sprintf("jdbc:postgresql://%s:%d/%s?%s", config.Host, config.Port, config.Database, login.Encode())
		err = onFolder(ctx, func(folder string) error {
			err := runPeer(ctx, "axon/run", folder, jdbc, fmt.Sprint(accounts), fmt.Sprint(callers), fmt.Sprint(2*d.Milliseconds()), fmt.Sprint(d.Milliseconds()))
			if err != nil {
				return err
			}
			text, err := os.ReadFile(filepath.Join(folder, "tally.json"))
			if err != nil {
				return err
			}
			return json.Unmarshal(text, &t)
		})
		if err != nil {
			return err
		}
		return auditAxon(ctx, config, t.Deposited)
	})
	return t.sample(), err
}

func auditAxon(ctx context.Context, config *pgx.ConnConfig, want int64) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var held int64
	err = conn.QueryRow(ctx, `SELECT sum((convert_from(payload, 'UTF8')::json->>'amount')::int) FROM DomainEventEntry`).Scan(&held)
	if err == nil && held != want {
		err = fmt.Errorf("the events in Axon's store add up to %d, not %d", held, want)
	}
	return err
}
