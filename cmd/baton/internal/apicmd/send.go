package apicmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/core"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send {AGGREGATE ID COMMAND [BODY] | --file FILE}",
		Short: "Send a command, and print each hop as it is reached",
		Long: `Send a command, and print each hop as it is reached.

BODY is JSON, @FILE, or - for standard input; without it, it is {}.

With --file, send a file of JSON Lines, in order. Each line is such as
  {"aggregate": "account", "id": "alice", "command": "deposit", "body": {"amount": 5}, "requestId": "pay-1"}
A second run does nothing twice. For that, each line needs a requestId, or else the run needs --batch.`,
		Example: `  baton send account carol open '{"owner": "Carol", "balance": 100}'
  baton send account carol transfer '{"to": "bob", "amount": 5}' --wait settled
  baton send account --new open '{"owner": "Dave"}'
  baton send --file payments.jsonl --batch payments-2030-01`,
	}
	var (
		c       call
		b       bulk
		isNew   bool
		version uint64
	)
	flags := cmd.Flags()
	addWaitFlags(cmd, &c, "", " (default the command's own; with --file, settled)")
	flags.StringVar(&c.requestID, "request-id", "", "an `id` that makes it safe to send again (default random)")
	flags.Uint64Var(&version, "expect-version", 0, "refuse unless the aggregate is at this `version`")
	flags.BoolVar(&isNew, "new", false, "leave ID out, and have the service make one")
	flags.StringVarP(&b.file, "file", "f", "", "a JSON Lines `file` of commands, or - for standard input")
	flags.StringVar(&b.batch, "batch", "", "with --file: a `name` from which the lines' missing request ids are made")
	flags.IntVar(&b.parallel, "parallel", 1, "with --file: how many aggregates to work on at once, if their lines do not depend on each other")
	define(cmd, 0, 4, func(s *session, args []string) (err error) {
		bulky, single := flags.Changed("batch") || flags.Changed("parallel"), flags.Changed("request-id") || flags.Changed("expect-version") || isNew
		switch {
		case b.file != "" && (single || len(args) > 0):
			return terminal.Exit(terminal.Usage, "with --file, each line has its own aggregate, id, command and request id")
		case b.file != "":
			return b.run(s, cmp.Or(c.wait, "settled"), c.timeout)
		case bulky:
			return terminal.Exit(terminal.Usage, "--batch and --parallel need --file")
		case flags.Changed("request-id") && c.requestID == "":
			return terminal.Exit(terminal.Usage, "--request-id is empty, so sending again would not be safe")
		case flags.Changed("expect-version"):
			c.ifMatch = fmt.Sprintf(`"%d"`, version)
		}
		if err := s.parseCommand(&c, args, isNew); err != nil {
			return err
		}
		return s.watch(c)
	})
	return cmd
}

func (s *session) parseCommand(c *call, args []string, isNew bool) (err error) {
	if isNew && len(args) > 0 {
		args = append([]string{args[0], ""}, args[1:]...)
	}
	if len(args) < 3 || len(args) > 4 || !core.IsName(strings.TrimSpace(args[2])) {
		return terminal.Misuse(s.cmd)
	}
	c.aggregate, c.id, c.name = strings.TrimSpace(args[0]), args[1], strings.TrimSpace(args[2])
	c.requestID = cmp.Or(c.requestID, core.NewID().String())
	if refusal := cmp.Or(checkID("id", c.id, isNew), checkID("request id", c.requestID, false)); refusal != nil {
		return terminal.Exit(terminal.Usage, "%s", refusal.Message)
	}
	if len(args) == 4 {
		c.body, err = s.body(args[3])
	}
	return err
}

// body reads JSON, @FILE or -.
func (s *session) body(argument string) ([]byte, error) {
	name, isFile := strings.CutPrefix(argument, "@")
	if !isFile && argument != "-" {
		return []byte(argument), nil
	}
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	body, err := io.ReadAll(io.LimitReader(file, baton.MaxBody+1))
	if len(body) > baton.MaxBody {
		return nil, terminal.Exit(terminal.Usage, "the body is longer than the limit of %d bytes", baton.MaxBody)
	}
	return body, err
}

// open returns the text of a file, or of standard input for "-", as UTF-8.
func (s *session) open(name string) (io.ReadCloser, error) {
	source := io.NopCloser(s.cmd.InOrStdin())
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, terminal.Exit(terminal.Usage, "%v", err)
		}
		source = file
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(source, unicode.BOMOverride(transform.Nop)), source}, nil
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait AGGREGATE ID REQUEST-ID",
		Short:   "Wait for an earlier request's chain, through any node",
		Example: "  baton wait account alice pay-1\n  baton wait account alice pay-1 --wait 'handled(statement)' --timeout 1m",
	}
	var c call
	addWaitFlags(cmd, &c, "settled", "")
	define(cmd, 3, 3, func(s *session, args []string) error {
		c.aggregate, c.id, c.requestID = strings.TrimSpace(args[0]), args[1], args[2]
		if refusal := cmp.Or(checkID("id", c.id, false), checkID("request id", c.requestID, false)); refusal != nil {
			return terminal.Exit(terminal.Usage, "%s", refusal.Message)
		}
		return s.watch(c)
	})
	return cmd
}

// watch makes a call, prints its hops, and says how to go on if it did not finish.
func (s *session) watch(c call) error {
	if err := s.connect(); err != nil {
		return s.explain(err)
	}
	ctx, release := signal.NotifyContext(s.cmd.Context(), os.Interrupt)
	defer release()
	var printing error
	began := time.Now()
	c.hop = func(r *baton.Result) {
		if s.json {
			printing = cmp.Or(printing, terminal.JSON(s.out, r))
		} else if r.Error == nil || r.Hop.Stage != baton.Accepted {
			PrintHop(s.out, time.Since(began), r)
		}
	}
	last, err := s.send(ctx, c)
	if err == nil {
		if !s.json && c.name != "" {
			terminal.Say(s.out, "request id %s", c.requestID)
		}
		return printing
	}
	if ctx.Err() != nil {
		err = terminal.Exit(terminal.Unfinished, "interrupted")
	}
	ending, ok := errors.AsType[*terminal.ExitError](s.explain(err))
	if !ok {
		return err
	}
	switch again := terminal.ShellWord(c.requestID); {
	case last.Committed == baton.CommittedYes && ending.Code == terminal.Refused:
		ending.Message += "\nThe command itself committed, under the request id " + again + "; the rejection is further down its chain."
	case ending.Code == terminal.Refused || c.name == "":
	case last.Committed == baton.CommittedYes:
		ending.Message += "\nThe command committed. To go on waiting, run the same again with --request-id " + again
	case last.Committed == baton.CommittedNo:
		ending.Message += "\nNothing was committed. It is safe to run the same again."
	default:
		ending.Message += "\nThe command may have committed. To be safe, run the same again with --request-id " + again
	}
	return ending
}

// PrintHop prints one result, and how long it took to come.
func PrintHop(w io.Writer, elapsed time.Duration, r *baton.Result) {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(r.Version > 0, fmt.Sprint("v", r.Version))
	note(len(r.Results) > 0, r.Results.String())
	note(r.Duplicate, "duplicate")
	note(r.Unchanged, "no change")
	note(r.Durable, "durable")
	note(len(r.Derived) > 0, fmt.Sprint("sent ", len(r.Derived)))
	note(r.ChainEnded, "the chain ends here")
	if r.Error != nil {
		notes = append(notes, string(r.Status)+": "+r.Error.Code)
		note(len(r.Pending) > 0, fmt.Sprint("pending ", r.Pending))
	}
	about := r.Ref.Aggregate + " " + terminal.ShellWord(r.Ref.ID) + " " + r.Command
	terminal.Say(w, "%7.1f ms  %-20s %-24s %s", elapsed.Seconds()*1000, r.Hop, about, strings.Join(notes, "  "))
}
