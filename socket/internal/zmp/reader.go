package zmp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const (
	// The read buffer starts small, so that idle connections are cheap, and grows when a read fills it.
	minBufferSize = 2 << 10
	maxBufferSize = 64 << 10

	// Trusted is the most that a header alone makes a Reader allocate.
	// Past it, a record's buffer grows only in proportion to the bytes that have come.
	Trusted = 128 << 10

	// directReadSize is the remainder from which a body is read straight into its record.
	directReadSize = 16 << 10
)

// A Reader turns a byte stream into records. Next decodes what is buffered and never
// blocks; Fill reads more. After an error the Reader is of no further use.
type Reader struct {
	maxRecord int // zero or less for no limit

	buffer     []byte
	start, end int

	lender    lender
	record    *Record // the one being assembled
	inBody    bool
	remaining int // of the current frame's body
	more      bool
	large     bool // the last body was read straight into its record
}

// NewReader returns a Reader that refuses records of more than maxRecord bytes, if that is positive.
func NewReader(maxRecord int) *Reader {
	return &Reader{maxRecord: maxRecord, buffer: make([]byte, minBufferSize)}
}

// Next returns the next record, or nil if it needs a Fill first.
func (r *Reader) Next() (*Record, error) {
	for {
		if !r.inBody {
			if err := r.beginFrame(); !r.inBody {
				return nil, err
			}
		}
		n := min(r.remaining, r.end-r.start)
		r.reserve(n)
		record := r.record
		record.body = append(record.body, r.buffer[r.start:r.start+n]...)
		r.start += n
		if r.remaining -= n; r.remaining > 0 {
			return nil, nil
		}
		r.inBody = false
		record.ends = append(record.ends, len(record.body))
		if !r.more {
			r.record = nil
			r.lender.lend(record)
			return record, nil
		}
	}
}

// beginFrame checks and consumes a header, if a whole one is buffered.
// The order of the checks decides which code a frame with several faults gets.
func (r *Reader) beginFrame() error {
	header := r.buffer[r.start:r.end]
	if len(header) < headerSize {
		return nil
	}
	if header[0] != magic || header[1] != version {
		return checkPrefix(header)
	}
	flags, kind, size := header[2], Kind(header[3]), int64(binary.BigEndian.Uint32(header[4:]))
	special := flags&^flagMore != 0
	if kind > ErrorReply {
		return Errorf(UnknownKind, "frame kind %d is unknown", kind)
	}
	if special && !validFlags(flags) {
		return Errorf(BadFlags, "frame flags 0x%02x are not allowed", flags)
	}
	length, sequence := headerSize, uint64(0)
	if kind != Data {
		if length += sequenceSize; len(header) < length {
			return nil
		}
		if sequence = binary.BigEndian.Uint64(header[headerSize:]); sequence == 0 {
			return Errorf(ZeroSequence, "a request or reply has sequence 0")
		}
		if special {
			return Errorf(BadFlags, "a request or reply has flags 0x%02x", flags)
		}
	}
	if r.record != nil && (special || kind != Data) {
		return Errorf(BadMultipart, "a record is interrupted by another frame")
	}
	if err := r.checkSize(flags, size); err != nil {
		return err
	}

	if r.record == nil {
		if flags == flagControl {
			kind = Control
		} else if special {
			kind = Ignored
		}
		r.record = r.lender.get(int(min(size, Trusted)))
		r.record.Kind, r.record.Sequence = kind, sequence
	}
	r.start += length
	r.inBody, r.remaining, r.more = true, int(size), flags == flagMore
	return nil
}

func (r *Reader) checkSize(flags byte, size int64) error {
	if flags == flagControl {
		if size > maxControlSize {
			return Errorf(TooLarge, "a control frame of %d bytes is over the limit of %d", size, maxControlSize)
		}
		return nil
	}
	if r.record != nil {
		if len(r.record.ends) == MaxParts {
			return Errorf(TooLarge, "a record has more than %d parts", MaxParts)
		}
		size += int64(len(r.record.body))
	}
	if r.maxRecord > 0 && size > int64(r.maxRecord) || size != int64(int(size)) {
		return Errorf(TooLarge, "a record of %d bytes or more is over the limit of %d", size, r.maxRecord)
	}
	return nil
}

// reserve makes room in the record for n more bytes of the current frame.
func (r *Reader) reserve(n int) {
	if len(r.record.body)+n > cap(r.record.body) {
		r.grow(n)
	}
}

func (r *Reader) grow(n int) {
	have := len(r.record.body)
	size := have + r.remaining
	if r.more {
		size = max(size, 2*have)
	}
	old := r.record
	r.record = r.lender.get(min(size, max(4*cap(old.body), have+n, Trusted)))
	r.record.Kind, r.record.Sequence = old.Kind, old.Sequence
	r.record.body = append(r.record.body, old.body...)
	r.record.ends = append(r.record.ends, old.ends...)
	r.lender.discard(old)
}

// Fill reads from src once, and returns how much. It returns io.EOF only between records.
func (r *Reader) Fill(src io.Reader) (n int, err error) {
	if r.inBody && r.remaining >= directReadSize {
		r.reserve(1)
		body := r.record.body
		n, err = src.Read(body[len(body):min(cap(body), len(body)+r.remaining)])
		r.record.body = body[:len(body)+n]
		r.remaining -= n
		r.large = true
	} else {
		unread := r.buffer[r.start:r.end]
		if r.end == len(r.buffer) && r.end < maxBufferSize {
			r.buffer = make([]byte, 2*len(r.buffer))
		}
		r.start, r.end = 0, copy(r.buffer, unread)
		space := r.buffer[r.end:]
		if r.large { // so may the next be: take little more than its header
			space, r.large = space[:minBufferSize/2], false
		}
		n, err = src.Read(space)
		r.end += n
	}
	if n > 0 {
		return n, nil // an error that came with bytes comes again
	}
	if errors.Is(err, io.EOF) && (r.record != nil || r.start < r.end) {
		return 0, Errorf(Truncated, "the stream ended inside a record")
	}
	return 0, err
}

// Partial is the memory held by a record that has not all arrived yet, if it is or will be large.
func (r *Reader) Partial() int {
	if r.record == nil || r.record.Footprint()+r.remaining <= 2*Trusted {
		return 0
	}
	return r.record.Footprint()
}

// readControl blocks for the next frame, which check must accept from its header alone.
func (r *Reader) readControl(src io.Reader, check func(header []byte) error) ([]byte, error) {
	for r.end-r.start < headerSize {
		if _, err := r.Fill(src); err != nil {
			return nil, err
		}
	}
	if err := check(r.buffer[r.start:r.end]); err != nil {
		return nil, err
	}
	for {
		record, err := r.Next()
		if record != nil {
			defer record.Release()
			return bytes.Clone(record.body), nil
		}
		if err == nil {
			_, err = r.Fill(src)
		}
		if err != nil {
			return nil, err
		}
	}
}
