package backup_test

import (
	"strings"
	"testing"

	"github.com/baton-go/baton/internal/pgtest"
)

func TestVerifyFindsDamage(t *testing.T) {
	t.Parallel()
	pgtest.URL(t)
	data := backUp(t, newBranch().found(t, "memory://"))
	const deposit, record = ` where id = 'account-3' and command = 'deposit'`, ` where key = (select key from records where encode(key, 'escape') like `
	for phrase, damage := range map[string]string{
		"lacks the entry at position":         `delete from log` + deposit,
		"past its last position":              `update partitions set head = head - 1 where partition = 0`,
		"has version 3 where 2 comes next":    `update log set version = 3` + deposit,
		`the index of requests lacks "first"`: `update log set request_hash = 1` + deposit,
		"does not match the log":              `update log set stream_hash = 1` + deposit,
		"are not JSON":                        `update log set event_data = array['{'::bytea]` + deposit,
		"has two outcomes":                    `update log set (request_id, request_hash) = (select request_id, request_hash from log` + deposit + `) where id = 'account-3'`,
		"statement has a damaged document":    `update records set value = value || 'x'` + record + `'g/statement/1/d%' limit 1)`,
		"the indexes of owners do not match":  `delete from records` + record + `'g/owners/1/i%' limit 1)`,
		"transfers is at position 127":        `update records set value = '\x7f'` + record + `'g/transfers/1/k%' limit 1)`,
	} {
		location := pgtest.URL(t)
		check(t, restore(t.Context(), location, data, quietly))
		conn, schema := pgtest.Connect(t, location)
		_, err := conn.Exec(t.Context(), "set search_path = "+schema+"; "+damage)
		check(t, err)
		if found := strings.Join(problems(t, location), "\n"); !strings.Contains(found, phrase) {
			t.Errorf("after %s\nwant %q, got:\n%s", damage, phrase, found)
		}
	}
}
