package apicmd

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/core"
)

const (
	maxBatchName = 200
	// A line is sent this many times, over about 6 s of pauses, before the run gives up.
	attempts = 8
)

// A bulk is one run of send --file.
type bulk struct {
	file, batch string
	parallel    int

	*session
	mu    sync.Mutex
	bar   *progressbar.ProgressBar
	tally tally
}

type tally struct {
	Done        int `json:"done"`
	AlreadyDone int `json:"alreadyDone"`
	Bad         int `json:"bad"`
	Left        int `json:"left"`
}

// A badLine is what --json prints for one.
type badLine struct {
	Line      int              `json:"line"`
	Error     *baton.Error     `json:"error"`
	Committed baton.Commitment `json:"committed"`
}

func (b *bulk) run(s *session, wait string, timeout time.Duration) error {
	b.session, b.batch = s, strings.TrimSpace(b.batch)
	lines, err := b.read()
	if err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return s.explain(err)
	}
	ctx, release := signal.NotifyContext(s.cmd.Context(), os.Interrupt)
	defer release()
	b.tally.Left = len(lines)
	b.bar = terminal.Progress(s.cmd.ErrOrStderr(), int64(len(lines)), "sending", progressbar.OptionShowCount(), progressbar.OptionShowIts())
	err = b.sendAll(ctx, lines, call{wait: wait, timeout: timeout})
	_ = b.bar.Clear() // it only draws
	if ctx.Err() != nil {
		err = terminal.Exit(terminal.Unfinished, "interrupted")
	}

	t := b.tally
	if s.json {
		_ = terminal.JSON(s.out, t) // the exit code still tells
	} else {
		terminal.Say(s.out, "%d done, %d already done, %d bad, %d left", t.Done, t.AlreadyDone, t.Bad, t.Left)
	}
	if ending, ok := errors.AsType[*terminal.ExitError](s.explain(err)); ok {
		ending.Message += "\nRun the same again to go on; nothing will be done twice."
		return ending
	}
	if err == nil && t.Bad > 0 {
		return terminal.Exit(terminal.Refused, "%d of %d lines were rejected", t.Bad, len(lines))
	}
	return err
}

// read checks the whole file first, since later lines may count on one that cannot be read.
func (b *bulk) read() ([]line, error) {
	switch {
	case b.parallel < 1 || b.parallel > maxCallers:
		return nil, terminal.Exit(terminal.Usage, "--parallel must be from 1 to %d", maxCallers)
	case len(b.batch) > maxBatchName || core.CheckText("batch", b.batch) != nil:
		return nil, terminal.Exit(terminal.Usage, "--batch must be plain text of %d bytes at most", maxBatchName)
	}
	file, err := b.open(b.file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := readLines(file, b.batch, func(number int, err *baton.Error) { b.report(badLine{number, err, baton.CommittedNo}) })
	switch i := slices.IndexFunc(lines, func(l line) bool { return l.RequestID == "" }); {
	case err != nil:
		return nil, terminal.Exit(terminal.Usage, "reading %s: %v", b.file, err)
	case b.tally.Bad > 0:
		return nil, terminal.Exit(terminal.Refused, "nothing was sent; fix those lines, so that each is one JSON object")
	case len(lines) == 0:
		return nil, terminal.Exit(terminal.Refused, "%s has no commands", b.file)
	case i >= 0:
		// Neither the file's name nor its content can tell a second run from next month's equal payments.
		return nil, terminal.Exit(terminal.Usage, "line %d has no requestId, so a second run would repeat it; add --batch with a name for this work, such as --batch payments-2030-01", lines[i].number)
	}
	return lines, nil
}

// sendAll keeps each aggregate's lines in order, and stops at one whose outcome stays unknown.
func (b *bulk) sendAll(ctx context.Context, lines []line, template call) error {
	shares, seed := make([][]*line, b.parallel), maphash.MakeSeed()
	for i := range lines {
		key := [3]string{lines[i].Aggregate, lines[i].ID}
		if lines[i].ID == "" {
			key[2] = lines[i].RequestID
		}
		share := &shares[maphash.Comparable(seed, key)%uint64(b.parallel)]
		*share = append(*share, &lines[i])
	}
	senders, ctx := errgroup.WithContext(ctx)
	for _, share := range shares {
		senders.Go(func() error {
			for _, l := range share {
				if err := b.sendLine(ctx, l, template); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return senders.Wait()
}

func (b *bulk) sendLine(ctx context.Context, l *line, c call) error {
	c.aggregate, c.id, c.name, c.body, c.requestID = l.Aggregate, l.ID, l.Command, l.Body, l.RequestID
	for attempt := 1; ; attempt++ {
		r, err := b.send(ctx, c)
		refusal, answered := errors.AsType[*baton.Error](err)
		switch {
		case err == nil:
			b.count(&r, nil, l)
			return nil
		case errors.Is(err, baton.ErrUnauthenticated), errors.Is(err, baton.ErrInvalidWait):
			return err // it would be the same for every line
		case answered && refusal.Status() == baton.Rejected:
			b.count(&r, refusal, l)
			return nil
		case answered && (!refusal.Retry || attempt == attempts):
			return refusal.Withf("line %d: %s", l.number, refusal.Message)
		case attempt == attempts || !core.Sleep(ctx, core.Backoff(attempt, 50*time.Millisecond, 4*time.Second)):
			return err
		}
	}
}

func (b *bulk) count(r *baton.Result, refusal *baton.Error, l *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.tally.Left--; {
	case refusal != nil:
		_ = b.bar.Clear()
		b.report(badLine{l.number, refusal, cmp.Or(r.Committed, baton.CommittedNo)})
	case r.Duplicate:
		b.tally.AlreadyDone++
	default:
		b.tally.Done++
	}
	_ = b.bar.Add(1)
}

func (b *bulk) report(bad badLine) {
	switch b.tally.Bad++; {
	case b.json:
		_ = terminal.JSON(b.out, bad) // the exit code still tells
	case bad.Committed == baton.CommittedYes:
		terminal.Say(b.out, "line %d: committed, but further down its chain: %v", bad.Line, bad.Error)
	default:
		terminal.Say(b.out, "line %d: %v", bad.Line, bad.Error)
	}
}
