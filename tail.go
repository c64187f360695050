package baton

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"iter"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// An Entry is one command's recorded outcome: events, a rejection, or no change.
type Entry struct {
	// Cursor makes a later Tail go on after this entry.
	Cursor string `json:"cursor"`

	Ref           Ref       `json:"ref"`
	Version       uint64    `json:"version"`
	Time          time.Time `json:"time"`
	Command       string    `json:"command"`
	RequestID     string    `json:"requestId"`
	CorrelationID ID        `json:"correlationId"`
	Subject       string    `json:"subject,omitempty"`
	// Cause names the saga or the timer that sent the command.
	Cause  string  `json:"cause,omitempty"`
	Events []Event `json:"events"`
	Error  *Error  `json:"error,omitzero"`
}

// The cursors that need no earlier entry.
const (
	TailFromStart  = "start"
	TailFromRecent = "recent" // the last few entries of each partition
	TailFromNow    = "now"
)

// Cursor checks a cursor, and fixes the place that one of the named ones stands for at present.
func (n *Node) Cursor(ctx context.Context, cursor string) (string, error) {
	positions, err := n.positionsAt(ctx, cursor)
	if err != nil {
		return "", unavailable(err)
	}
	return cursorAt(positions), nil
}

// Tail yields every tenant's entries after a cursor, and then each new one, until ctx ends or
// there is an error. An aggregate's entries come in order, and none is missed.
func (n *Node) Tail(ctx context.Context, cursor string) iter.Seq2[Entry, error] {
	const page = 256
	return func(yield func(Entry, error) bool) {
		positions, err := n.positionsAt(ctx, cursor)
		for idle := 1; err == nil; idle++ {
			var heads []uint64
			heads, err = n.store.Heads(ctx)
			for partition, head := range heads {
				if err != nil || head <= positions[partition] {
					continue
				}
				entries, readErr := n.store.ReadPartition(ctx, partition, positions[partition], page)
				for _, e := range entries {
					r := core.ResultOf(core.RefOf(n.app.context, e.Stream), e)
					positions[partition] = e.Position
					if !yield(Entry{cursorAt(positions), r.Ref, e.Version, e.Time, e.Command, e.RequestID, r.CorrelationID, e.Subject, e.Cause, n.app.eventsOf(e), r.Error}, nil) {
						return
					}
				}
				idle, err = 0, readErr
			}
			if idle > 0 && err == nil {
				core.Sleep(ctx, core.Backoff(idle, 2*time.Millisecond, 100*time.Millisecond))
			}
			if ctx.Err() != nil {
				return
			}
		}
		yield(Entry{}, unavailable(err))
	}
}

func cursorAt(positions []uint64) string {
	var data []byte
	for _, position := range positions {
		data = binary.AppendUvarint(data, position)
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

func (n *Node) positionsAt(ctx context.Context, cursor string) ([]uint64, error) {
	heads, err := n.store.Heads(ctx)
	if err != nil || cursor == TailFromNow || cursor == "" {
		return heads, err
	}
	positions := make([]uint64, len(heads))
	switch cursor {
	case TailFromStart:
		return positions, nil
	case TailFromRecent:
		for i, head := range heads {
			positions[i] = head - min(head, 16)
		}
		return positions, nil
	}
	data, _ := base64.RawURLEncoding.DecodeString(cursor)
	for i := range positions {
		position, size := binary.Uvarint(data)
		positions[i], data = min(position, heads[i]), data[max(size, 0):]
	}
	if cursorAt(positions) != cursor {
		return nil, ErrMalformedRequest.Withf(`the cursor must be %q, %q, %q, or that of an entry of this log`, TailFromStart, TailFromRecent, TailFromNow)
	}
	return positions, nil
}
