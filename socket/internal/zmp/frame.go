// Package zmp encodes and decodes ZMP v1, the wire protocol of DEALER and ROUTER sockets.
// It decides nothing about connections; docs/socket-wire.md has the layouts.
package zmp

import "encoding/binary"

const (
	magic   = 0x5A
	version = 0x01

	headerSize   = 8
	sequenceSize = 8

	flagMore      = 0x01
	flagControl   = 0x02
	flagIdentity  = 0x04
	flagSubscribe = 0x08
	flagCancel    = 0x10
	flagsReserved = 0xE0

	maxControlSize = 4096

	// MaxParts bounds the parts of a record, which the protocol itself does not.
	MaxParts = 65536
	// MaxPartSize is the most that a frame's header can announce.
	MaxPartSize = 1<<32 - 1
)

// A Kind says what a record is for.
type Kind uint8

// The first four kinds are the header's KIND byte; the others are told by its flags.
const (
	Data Kind = iota
	Request
	Reply
	ErrorReply
	Control
	Ignored // an identity or subscription frame, which means nothing to these sockets
)

// EncodedSize is the most bytes that AppendRecord adds for parts that total size bytes.
func EncodedSize(parts, size int) int { return parts*headerSize + sequenceSize + size }

// AppendRecord appends one frame for each part. Data has no sequence.
func AppendRecord(dst []byte, kind Kind, sequence uint64, parts [][]byte) []byte {
	for i, part := range parts {
		var flags byte
		if i < len(parts)-1 {
			flags = flagMore
		}
		dst = appendHeader(dst, flags, kind, len(part))
		if kind != Data {
			dst = binary.BigEndian.AppendUint64(dst, sequence)
		}
		dst = append(dst, part...)
		kind = Data
	}
	return dst
}

// SetSequence changes the sequence of an encoded record, if it has one.
func SetSequence(record []byte, sequence uint64) {
	if Kind(record[3]) != Data {
		binary.BigEndian.PutUint64(record[headerSize:], sequence)
	}
}

func appendHeader(dst []byte, flags byte, kind Kind, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, magic<<56|version<<48|uint64(flags)<<40|uint64(kind)<<32|uint64(size))
}

func controlFrame(body []byte) []byte {
	return append(appendHeader(make([]byte, 0, headerSize+len(body)), flagControl, Data, len(body)), body...)
}

// checkPrefix checks the magic and version of a header.
func checkPrefix(header []byte) error {
	if header[0] != magic {
		return Errorf(BadMagic, "the frame starts with 0x%02x, not 0x%02x", header[0], magic)
	}
	if header[1] != version {
		return Errorf(BadVersion, "protocol version %d is not supported", header[1])
	}
	return nil
}

func validFlags(flags byte) bool {
	switch {
	case flags&flagsReserved != 0:
		return false
	case flags&flagControl != 0:
		return flags == flagControl
	case flags&(flagSubscribe|flagCancel) != 0:
		return flags == flagSubscribe || flags == flagCancel
	}
	return true
}

// CountRecords is the number of whole records, controls aside, at the start of bytes that this package encoded.
func CountRecords(encoded []byte) (count int) {
	for len(encoded) >= headerSize {
		flags, length := encoded[2], headerSize+int(binary.BigEndian.Uint32(encoded[4:]))
		if Kind(encoded[3]) != Data {
			length += sequenceSize
		}
		if length > len(encoded) {
			break
		}
		if flags == 0 {
			count++
		}
		encoded = encoded[length:]
	}
	return count
}
