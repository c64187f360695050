package pebble

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/baton-go/baton/store"
)

var errDamaged = errors.New("a stored value is damaged")

// entryFormat begins each encoded entry.
const entryFormat = 1

// Most entries lack these parts. A bit in their second byte says which they have.
const (
	hasRejection = 1 << iota
	hasPrincipal
	hasOrigin
	hasWait
	allParts = 1<<iota - 1
)

// appendEntry encodes all but the position, which the key gives. Payloads come first and together,
// so that decoding takes one allocation for them and one for all the strings.
func appendEntry(b []byte, e *store.Entry) []byte {
	parts := partsOf(e)
	b = append(b, entryFormat, parts)

	payload := len(e.Results)
	for i := range e.Events {
		payload += len(e.Events[i].Data)
	}
	b = append(binary.AppendUvarint(b, uint64(payload)), e.Results...)
	for i := range e.Events {
		b = append(b, e.Events[i].Data...)
	}

	b = appendText(b, string(e.Stream))
	b = appendText(b, e.RequestID)
	b = binary.AppendUvarint(b, e.Version)
	b = binary.AppendUvarint(b, uint64(len(e.Events)))
	b = binary.AppendUvarint(b, uint64(e.Time.UnixMicro()))
	b = append(append(b, e.ID[:]...), e.Fingerprint[:]...)
	b = appendText(b, e.Command)
	b = binary.AppendUvarint(b, uint64(len(e.Results)))
	for i := range e.Events {
		event := &e.Events[i]
		b = binary.AppendUvarint(appendText(b, event.Name), uint64(event.Revision))
		b = binary.AppendUvarint(b, uint64(len(event.Data)))
	}
	if parts&hasRejection != 0 {
		b = appendText(appendText(b, e.Code), e.Message)
	}
	if parts&hasPrincipal != 0 {
		b = binary.AppendUvarint(appendText(b, e.Subject), uint64(len(e.Roles)))
		for _, role := range e.Roles {
			b = appendText(b, role)
		}
	}
	if parts&hasOrigin != 0 {
		b = appendText(appendText(append(b, e.Correlation[:]...), e.Cause), e.Trace)
	}
	if parts&hasWait != 0 {
		b = appendText(appendText(b, e.Wait.Node), e.Wait.Route)
		b = binary.AppendUvarint(binary.AppendUvarint(b, e.Wait.ID), uint64(e.Wait.Deadline))
	}
	return b
}

func partsOf(e *store.Entry) (parts byte) {
	if e.Code != "" || e.Message != "" {
		parts |= hasRejection
	}
	if e.Subject != "" || len(e.Roles) > 0 {
		parts |= hasPrincipal
	}
	if e.Correlation != [16]byte{} || e.Cause != "" || e.Trace != "" {
		parts |= hasOrigin
	}
	if e.Wait != (store.Wait{}) {
		parts |= hasWait
	}
	return parts
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// decodeEntry returns an entry that shares no memory with raw.
func decodeEntry(raw []byte, position uint64) (*store.Entry, error) {
	d := decoder{rest: raw}
	format, parts := d.number(), d.number()
	if format > entryFormat || parts > allParts {
		return nil, store.ErrFormat
	}
	payload := decoder{rest: bytes.Clone(d.field())}
	d.copied = string(d.rest)

	// Most entries have one event, which then shares the entry's allocation.
	both := &struct {
		entry store.Entry
		event [1]store.Event
	}{}
	e := &both.entry
	e.Position, e.Stream, e.RequestID, e.Version = position, store.Stream(d.text()), d.text(), d.number()
	if count := d.count(); count == 1 {
		e.Events = both.event[:]
	} else if count > 1 {
		e.Events = make([]store.Event, count)
	}
	e.Time = time.UnixMicro(int64(d.number())).UTC()
	copy(e.ID[:], d.take(16))
	copy(e.Fingerprint[:], d.take(16))
	e.Command, e.Results = d.text(), payload.take(d.number())
	for i := range e.Events {
		e.Events[i] = store.Event{Name: d.text(), Revision: uint32(d.number()), Data: payload.take(d.number())}
	}
	if parts&hasRejection != 0 {
		e.Code, e.Message = d.text(), d.text()
	}
	if parts&hasPrincipal != 0 {
		e.Subject = d.text()
		for range d.count() {
			e.Roles = append(e.Roles, d.text())
		}
	}
	if parts&hasOrigin != 0 {
		copy(e.Correlation[:], d.take(16))
		e.Cause, e.Trace = d.text(), d.text()
	}
	if parts&hasWait != 0 {
		e.Wait = store.Wait{Node: d.text(), Route: d.text(), ID: d.number(), Deadline: int64(d.number())}
	}
	if format != entryFormat || !d.finished() || !payload.finished() {
		return nil, errDamaged
	}
	return e, nil
}

// splitChunk appends the encoded entries in a log value to raws.
func splitChunk(raws [][]byte, chunk []byte) ([][]byte, error) {
	d := decoder{rest: chunk}
	for more := true; more; more = len(d.rest) > 0 {
		raws = append(raws, d.field())
	}
	if d.failed {
		return nil, errDamaged
	}
	return raws, nil
}

// appendPlaces encodes a stream index value: each number as its step from the one before.
func appendPlaces(b []byte, places []place) []byte {
	var last place
	for _, p := range places {
		b = binary.AppendUvarint(binary.AppendUvarint(b, p.version-last.version), p.position-last.position)
		last = p
	}
	return b
}

// decodePlaces appends the places in a stream index value to places.
func decodePlaces(places []place, value []byte) ([]place, error) {
	var last place
	d := decoder{rest: value}
	for len(d.rest) > 0 {
		last = place{version: last.version + d.number(), position: last.position + d.number()}
		places = append(places, last)
	}
	if d.failed {
		return nil, errDamaged
	}
	return places, nil
}

func encodeNumbers(numbers ...uint64) (b []byte) {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// decodeNumbers fills numbers from the start of value.
func decodeNumbers(numbers []uint64, value []byte) error {
	d := decoder{rest: value}
	for i := range numbers {
		numbers[i] = d.number()
	}
	if d.failed {
		return errDamaged
	}
	return nil
}

// A decoder consumes fields. Once one is malformed it has failed, and the rest are zero.
type decoder struct {
	rest   []byte
	copied string // ends with a copy of rest, from which text is cut
	failed bool
}

func (d *decoder) fail() { d.rest, d.failed = nil, true }

func (d *decoder) finished() bool { return !d.failed && len(d.rest) == 0 }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads the length of a list, whose items take a byte or more.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	if n == 0 {
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) field() []byte { return d.take(d.number()) }

func (d *decoder) text() string {
	size := len(d.field())
	end := len(d.copied) - len(d.rest)
	return d.copied[end-size : end]
}
