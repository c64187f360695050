package apicmd

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

const maxLine = baton.MaxBody + 4096

// A line is one command of a file.
type line struct {
	Aggregate string    `json:"aggregate"`
	ID        string    `json:"id"`
	Command   string    `json:"command"`
	Body      codec.Raw `json:"body"`
	RequestID string    `json:"requestId"`

	number int
}

// readLines returns a file's commands, and tells bad of each line that is not one.
func readLines(r io.Reader, batch string, bad func(number int, err *baton.Error)) ([]line, error) {
	var lines []line
	ids := requestIDs{batch: batch, seen: map[[16]byte]int{}}
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxLine)
	number := 1
	for ; scanner.Scan(); number++ {
		// Files that were joined by cat keep each one's BOM.
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		l := line{number: number}
		if err := l.parse(text); err != nil {
			bad(number, err)
			continue
		}
		if l.RequestID == "" && batch != "" {
			l.RequestID = ids.next(&l)
		}
		lines = append(lines, l)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		bad(number, baton.ErrTooLarge.Withf("the line is longer than the limit of %d bytes, so the rest was not read", baton.MaxBody))
		return lines, nil
	}
	return lines, scanner.Err()
}

func (l *line) parse(text []byte) *baton.Error {
	if err := codec.UnmarshalInput(text, l); err != nil {
		path, problem := codec.Explain(err)
		switch {
		case errors.Is(err, codec.ErrUnknownField):
			problem += "; there are aggregate, id, command, body and requestId"
		case bytes.ContainsRune(text, '\r'):
			problem += "; lines must end in LF or CRLF, not in CR alone"
		}
		return baton.ErrMalformedRequest.Withf("%s %s", cmp.Or(path, "the line"), problem)
	}
	l.Aggregate, l.Command = strings.ToLower(strings.TrimSpace(l.Aggregate)), strings.ToLower(strings.TrimSpace(l.Command))
	if !core.IsName(l.Aggregate) || !core.IsName(l.Command) {
		return baton.ErrMalformedRequest.Withf("the line must name an aggregate and a command")
	}
	if len(l.Body) == 0 || l.Body.Kind() == 'n' {
		l.Body = codec.Raw("{}")
	}
	return cmp.Or(checkID("id", l.ID, true), checkID("request id", l.RequestID, true))
}

// requestIDs makes ids from a batch's name and what a line says, not from where it stands: lines
// can be fixed, added or removed without the others being sent anew. The recipe must never change.
type requestIDs struct {
	batch string
	seen  map[[16]byte]int // equal lines are different commands
}

func (r *requestIDs) next(l *line) string {
	body := l.Body.Clone()
	_ = body.Format(jsontext.ReorderRawObjects(true)) // it has been parsed once
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s\x00%s", l.Aggregate, l.ID, l.Command, []byte(body)))
	key := [16]byte(sum[:16])
	r.seen[key]++
	return fmt.Sprintf("%s/%x/%d", r.batch, key, r.seen[key])
}
