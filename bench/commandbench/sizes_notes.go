package commandbench

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/baton-go/baton"
)

// notes is a service for what the bank lacks: commands and states of any size.
type notes struct {
	app   *baton.App
	books *baton.Aggregate[notebook]
	write *baton.CommandType[note]
	keep  *baton.CommandType[pages]
}

type (
	notebook struct {
		Notes int64    `json:"notes"`
		Lines []string `json:"lines"`
	}
	// A note is stored, and only counted in the state.
	note struct {
		Text string `json:"text"`
	}
	// The lines of pages stay in the state.
	pages struct {
		Lines []string `json:"lines"`
	}
)

func newNotes() *notes {
	public := baton.Expose(baton.Anyone[notebook])
	n := &notes{app: baton.NewApp("notes")}
	n.books = baton.NewAggregate[notebook](n.app, "notebook", public)
	baton.DefineEvent(n.books, "written", func(b *notebook, _ note) { b.Notes++ })
	baton.DefineEvent(n.books, "kept", func(b *notebook, p pages) { b.Lines = append(b.Lines, p.Lines...) })
	n.write = baton.DefineCommand(n.books, "write", emit[note], public, baton.MayCreate())
	n.keep = baton.DefineCommand(n.books, "keep", emit[pages], baton.MayCreate())
	return n
}

func emit[C any](d *baton.Decision, _ notebook, c C) error {
	d.Emit(c)
	return nil
}

var letters = sync.OnceValue(func() string {
	var text strings.Builder
	for text.Len() < 2*baton.MaxBody {
		text.WriteString(cryptorand.Text())
	}
	return text.String()
})

// randomText is different each time, so that the store cannot compress it away.
func randomText(length int) string {
	return letters()[rand.IntN(baton.MaxBody):][:length]
}

func smallCommands(ctx context.Context, m *meter, bytes int) error {
	return commandsOfSize(ctx, m, bytes, callers, "commands", 1)
}

func largeCommands(ctx context.Context, m *meter, bytes int) error {
	return commandsOfSize(ctx, m, bytes, 16, "KiB", bytes>>10)
}

// commandsOfSize writes notes through each interface, on a new store for each.
func commandsOfSize(ctx context.Context, m *meter, bytes, callers int, item string, itemsEach int) error {
	n := newNotes()
	text := func() string { return randomText(max(bytes-len(`{"text":""}`), 0)) }
	measure := func(name string, service bookkeeper, load func() (tally, error)) error {
		var t tally
		err := m.time(step{name, item, func() (_ int, err error) {
			t, err = load()
			return int(t.Answered) * itemsEach, errors.Join(err, service.CatchUp(ctx))
		}})
		if err != nil {
			return err
		}
		written, err := sum(ctx, service, n.books.List, func(b notebook) int64 { return b.Notes })
		return errors.Join(err, expect("notes", written, t.Answered))
	}
	execute := func(name string, service bookkeeper) error {
		return measure(name, service, func() (tally, error) {
			return drive(ctx, loadTime, callers, func() (call, error) {
				return func(ctx context.Context) (int64, error) {
					return 0, commit(ctx, service, n.write.To(accountID(rand.IntN(accounts)), note{text()}), requestID())
				}, nil
			})
		})
	}
	post := func(s *service) error {
		return measure("HTTP", s, func() (tally, error) {
			return drivePosters(ctx, loadTime, callers, s.api, func(p *poster) (int64, error) {
				return 0, p.post("/notes/notebook/"+accountID(rand.IntN(accounts))+"/write", `{"text":"`+text()+`"}`)
			})
		})
	}
	for _, run := range []func(string) error{
		func(folder string) error {
			return withApp(ctx, n.app, baton.Config{Store: folder}, func(node *baton.Node) error { return execute("Go", node) })
		},
		func(folder string) error { return withService(ctx, notesRole, folder, 1, post) },
		func(folder string) error {
			return withService(ctx, notesRole, folder, 1, func(s *service) error { return execute("client", s) })
		},
	} {
		if err := onFolder(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// largeState sends small commands to an aggregate whose state is lines of 100 bytes.
func largeState(ctx context.Context, m *meter, bytes int) error {
	const id, lineBytes, linesEach, times = "large", 100, 50, 200
	n, lines := newNotes(), 0
	write := func(node *baton.Node, options ...baton.CallOption) func() error {
		return func() error {
			_, err := node.Execute(ctx, n.write.To(id, note{"a small change"}), options...)
			return err
		}
	}
	read := func(node *baton.Node) func() error {
		return func() error {
			book, err := n.books.Get(ctx, node, id)
			return errors.Join(err, expect("lines", len(book.Value.Lines), lines))
		}
	}
	return onFolder(ctx, func(folder string) error {
		err := withApp(ctx, n.app, baton.Config{Store: folder}, func(node *baton.Node) error {
			for ; lines*lineBytes < bytes; lines += linesEach {
				var p pages
				for range linesEach {
					p.Lines = append(p.Lines, randomText(lineBytes))
				}
				if err := commit(ctx, node, n.keep.To(id, p), requestID()); err != nil {
					return err
				}
			}
			return m.time(
				inTurn("committed, one caller", times, "commands", write(node, baton.Wait("committed"))),
				inTurn("default wait, one caller", times, "commands", write(node)),
				counted("committed, many callers", 50*times, "commands", func() error {
					send := write(node, baton.Wait("committed"))
					return errors.Join(each(50*times, func(int) error { return send() }), node.CatchUp(ctx))
				}),
				inTurn("read", times, "reads", read(node)),
			)
		})
		if err != nil {
			return err
		}
		return withApp(ctx, n.app, baton.Config{Store: folder}, func(node *baton.Node) error {
			return m.time(inTurn("committed, cold", 1, "commands", write(node, baton.Wait("committed"))), inTurn("read, cold", 1, "reads", read(node)))
		})
	})
}
