package admincmd

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

func tailCommand() *cobra.Command {
	t := &tailer{}
	t.session = define(&cobra.Command{
		Use:   "tail [AGGREGATE [ID]]",
		Short: "Print the log as it is written",
		Long: `Print the log as it is written: a line for each command's outcome, in order for each aggregate.

If the connection is lost, it goes on from where it was, and misses nothing.
With --json, each entry has a cursor that --from takes.`,
		Example: "  baton tail\n  baton tail account alice --from start",
	}, 0, 2, t.run)
	t.cmd.Flags().StringVar(&t.cursor, "from", baton.TailFromRecent, "where to begin: start, recent, now, or a `cursor`")
	t.cmd.Flags().IntVarP(&t.count, "count", "n", 0, "stop after this many entries (default never)")
	t.cmd.Flags().StringVar(&t.tenant, "tenant", "", "only this tenant's entries (default all)")
	return t.cmd
}

type tailer struct {
	*session
	cursor         string
	count, printed int
}

func (t *tailer) run(_ *session, args []string) error {
	args = append(args, "", "")
	ctx, query := t.cmd.Context(), queryOf(t.ref(args[0], args[1]))
	body, err := t.open(query)
	for err == nil {
		if err = t.read(body); err != nil || t.finished() {
			break
		}
		terminal.Say(t.cmd.ErrOrStderr(), "The connection was lost; trying again from cursor %s", t.cursor)
		for failures := 1; core.Sleep(ctx, core.Backoff(failures, 100*time.Millisecond, 2*time.Second)); failures++ {
			if body, err = t.open(query); !isPassing(err) {
				break
			}
		}
	}
	if ctx.Err() != nil {
		return nil // an interrupt is how a tail ends
	}
	return err
}

func isPassing(err error) bool {
	exit, ok := errors.AsType[*terminal.ExitError](err)
	return ok && exit.Code == terminal.Unreachable || errors.Is(err, baton.ErrClosing) || errors.Is(err, baton.ErrUnavailable)
}

func (t *tailer) finished() bool {
	return t.count > 0 && t.printed >= t.count || t.cmd.Context().Err() != nil
}

func (t *tailer) open(query url.Values) (io.ReadCloser, error) {
	query.Set("cursor", strings.TrimSpace(t.cursor))
	return t.Open(t.cmd.Context(), "tail?"+query.Encode())
}

// read prints a feed's entries until it ends. The console gives each event one line of data, last.
func (t *tailer) read(body io.ReadCloser) error {
	defer body.Close()
	var event, id string
	for lines := bufio.NewReader(body); !t.finished(); {
		text, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		switch field, value, _ := bytes.Cut(bytes.TrimSpace(text), []byte(": ")); string(field) {
		case "event":
			event, id = string(value), t.cursor
		case "id":
			id = string(value)
		case "data":
			if t.cursor = id; event == "entry" {
				if err := t.print(value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *tailer) print(data codec.Raw) error {
	if t.printed++; t.json {
		return terminal.JSON(t.cmd.OutOrStdout(), data)
	}
	var e baton.Entry
	if err := codec.Unmarshal(data, &e); err != nil {
		return terminal.Exit(terminal.Refused, "the admin port sent an entry that cannot be read: %v", err)
	}
	origin := "request " + terminal.ShellWord(e.RequestID)
	if e.Cause != "" {
		origin = "from " + e.Cause
	}
	t.say("%s  %s → %s  %s  [%s]", e.Time.Format("2006-01-02T15:04:05.000Z07:00"), e.Command, name(e.Ref), outcome(e.Version, e.Events, e.Error), origin)
	return nil
}
