// Package backup copies a store to a file and back, and checks either.
// docs/backup.md describes the format.
package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const (
	magic  = "batonbak"
	format = 1
	// maxFrame bounds a frame's content, packed or not. It is PostgreSQL's bound on a value.
	maxFrame = 1 << 30
)

// The kinds of frame, in their order in a file.
const (
	headerFrame  = 'h'
	entriesFrame = 'e'
	recordsFrame = 'r'
	endFrame     = 'z'
)

// The ways in which a file is refused.
var (
	ErrForeign = errors.New("it is not a baton backup; if it was compressed or encoded, undo that first")
	ErrNewer   = errors.New("a newer version of baton wrote it; use that version")
	ErrCut     = errors.New("it is cut short or damaged")
	ErrDamaged = errors.New("it is damaged")
)

// A frameWriter ends each frame with a hash of the whole file so far, so that none can be changed,
// lost or moved.
type frameWriter struct {
	to     io.Writer
	hash   *xxh3.Hasher
	packer *zstd.Encoder
	out    []byte
}

func newFrameWriter(to io.Writer) (*frameWriter, error) {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	return &frameWriter{to, xxh3.New(), packer, binary.BigEndian.AppendUint16([]byte(magic), format)}, err
}

func (w *frameWriter) write(kind byte, content []byte) error {
	w.out = append(w.out, kind, 0, 0, 0, 0)
	start := len(w.out)
	w.out = w.packer.EncodeAll(content, w.out)
	if max(len(content), len(w.out)) > maxFrame {
		return fmt.Errorf("the store has a value of about %d bytes; the limit is %d", len(content), maxFrame)
	}
	binary.BigEndian.PutUint32(w.out[start-4:], uint32(len(w.out)-start))
	_, _ = w.hash.Write(w.out)
	w.out = binary.BigEndian.AppendUint64(w.out, w.hash.Sum64())
	_, err := w.to.Write(w.out)
	w.out = w.out[:0]
	return err
}

type frameReader struct {
	from     io.Reader
	hash     *xxh3.Hasher
	unpacker *zstd.Decoder
	buffer   bytes.Buffer
	format   uint16
	offset   int64 // of the next byte
	frameAt  int64
}

func newFrameReader(from io.Reader) (*frameReader, error) {
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrame))
	if err != nil {
		return nil, err
	}
	r := &frameReader{from: from, hash: xxh3.New(), unpacker: unpacker}
	start, err := r.take(len(magic) + 2)
	if !bytes.HasPrefix([]byte(magic), start[:min(len(start), len(magic))]) {
		return nil, ErrForeign
	}
	if err != nil {
		return nil, err
	}
	r.format = binary.BigEndian.Uint16(start[len(magic):])
	_, _ = r.hash.Write(start)
	return r, nil
}

// take reads some bytes, which last until the next call. A length that lies allocates nothing.
func (r *frameReader) take(count int) ([]byte, error) {
	r.buffer.Reset()
	read, err := io.CopyN(&r.buffer, r.from, int64(count))
	if r.offset += read; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: it ends too soon, after %d bytes", ErrCut, r.offset)
	}
	return r.buffer.Bytes(), err
}

// read returns the next frame, whose content belongs to the caller.
func (r *frameReader) read() (kind byte, content []byte, err error) {
	r.frameAt = r.offset
	head, err := r.take(5)
	if err != nil {
		return 0, nil, err
	}
	_, _ = r.hash.Write(head)
	kind, size := head[0], binary.BigEndian.Uint32(head[1:])
	if size > maxFrame {
		return 0, nil, r.damaged("has an impossible length")
	}
	rest, err := r.take(int(size) + 8)
	if err != nil {
		return 0, nil, err
	}
	_, _ = r.hash.Write(rest[:size])
	switch {
	case r.hash.Sum64() != binary.BigEndian.Uint64(rest[size:]):
		return 0, nil, r.damaged("does not match its checksum")
	case r.format > format: // only now is the number known to be undamaged
		return 0, nil, ErrNewer
	}
	if content, err = r.unpacker.DecodeAll(rest[:size], nil); err != nil {
		return 0, nil, r.damaged("cannot be unpacked")
	}
	return kind, content, nil
}

// end checks that nothing is left.
func (r *frameReader) end() error {
	switch _, err := r.take(1); {
	case err == nil:
		return fmt.Errorf("%w: it goes on past its end, at byte %d", ErrDamaged, r.offset-1)
	case !errors.Is(err, ErrCut):
		return err
	}
	return nil
}

func (r *frameReader) damaged(how string) error {
	return fmt.Errorf("%w: the part at byte %d %s", ErrDamaged, r.frameAt, how)
}
