package zmp_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/baton-go/baton/socket/internal/zmp"
)

func unhex(text string) []byte {
	decoded, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return decoded
}

func record(kind zmp.Kind, sequence uint64, parts ...string) []byte {
	var list [][]byte
	for _, part := range parts {
		list = append(list, []byte(part))
	}
	return zmp.AppendRecord(nil, kind, sequence, list)
}

var (
	dealer      = zmp.Hello{Type: zmp.Dealer, ID: "d1"}
	router      = zmp.Hello{Type: zmp.Router, ID: "r1"}
	dealerReady = zmp.Ready{Hello: dealer, LaneCount: 1, Weight: zmp.DefaultWeight}
	routerReady = zmp.Ready{Hello: router, MaxRecord: 1 << 20, LaneCount: 2, Lane: 1, Weight: zmp.DefaultWeight}
)

const (
	typeProperty  = "0b536f636b65742d54797065"
	idProperty    = "0a526f7574696e672d4964"
	maxProperty   = "165a6c696e6b2d4d61782d4d6573736167652d53697a65"
	countProperty = "105a6c696e6b2d4c616e652d436f756e74"
	laneProperty  = "0a5a6c696e6b2d4c616e65"
)

// The vectors follow from the published layout.
var vectors = []struct {
	name    string
	encoded []byte
	want    string
}{
	{"V1 HELLO of a DEALER", dealer.Frame(), "5a01020000000005 01 05 02 6431"},
	{"V2 HELLO of a ROUTER", router.Frame(), "5a01020000000005 01 06 02 7231"},
	{"V3 READY of a DEALER", dealerReady.Frame(), "5a01020000000071 04" + typeProperty + "00000006 4445414c4552" + idProperty + "00000002 6431" +
		maxProperty + "00000008 0000000000000000" + countProperty + "00000001 01" + laneProperty + "00000001 00"},
	{"V4 READY of a ROUTER", routerReady.Frame(), "5a01020000000071 04" + typeProperty + "00000006 524f55544552" + idProperty + "00000002 7231" +
		maxProperty + "00000008 0000000000100000" + countProperty + "00000001 02" + laneProperty + "00000001 01"},
	{"V5 data", record(zmp.Data, 0, "hi"), "5a01000000000002 6869"},
	{"V6 probe", record(zmp.Data, 0, ""), "5a01000000000000"},
	{"V7 request", record(zmp.Request, 1, "a", "bc"), "5a01010100000001 0000000000000001 61 5a01000000000002 6263"},
	{"V8 reply", record(zmp.Reply, 1, "ok"), "5a01000200000002 0000000000000001 6f6b"},
	{"V9 error reply", record(zmp.ErrorReply, 7, "\x00\x00\x00\x02", "no"), "5a01010300000004 0000000000000007 00000002 5a01000000000002 6e6f"},
	{"V10 WEIGHT", zmp.Signal{Name: zmp.Weight, Weight: 300}.Frame(), "5a0102000000000a 574549474854 0000012c"},
	{"V11 FLOWSTATE", zmp.Signal{Name: zmp.FlowState, Paused: true, Epoch: 1}.Frame(), "5a01020000000013 464c4f575354415445 01 01 0000000000000001"},
	{"V12 ERROR", (&zmp.Error{Code: zmp.BadSocketType, Reason: "socket type mismatch"}).Frame(), "5a01020000000017 05 05 14 736f636b65742074797065206d69736d61746368"},
}

// decode returns a line for each record of a stream, the plain records encoded again, and how it ended.
func decode(src io.Reader, maxRecord int) (lines []string, again []byte, err error) {
	for reader := zmp.NewReader(maxRecord); err == nil; {
		var r *zmp.Record
		if r, err = reader.Next(); r != nil {
			line := fmt.Sprintf("%d %d %q", r.Kind, r.Sequence, r.Parts())
			if r.Kind == zmp.Control {
				signal, err := zmp.ParseSignal(r.Body())
				line = fmt.Sprint(signal, err)
			}
			lines = append(lines, line)
			if r.Kind < zmp.Control {
				again = zmp.AppendRecord(again, r.Kind, r.Sequence, r.Parts())
			}
			r.Release()
		} else if err == nil {
			_, err = reader.Fill(src)
		}
	}
	return lines, again, err
}

func TestVectorsEncode(t *testing.T) {
	for _, v := range vectors {
		if !bytes.Equal(v.encoded, unhex(v.want)) {
			t.Errorf("%s: got %x, want %s", v.name, v.encoded, v.want)
		}
	}
}

func TestVectorsDecodeAByteAtATime(t *testing.T) {
	for i, want := range []zmp.Ready{dealerReady, routerReady} {
		src, reader := iotest.OneByteReader(bytes.NewReader(unhex(vectors[i].want+vectors[i+2].want))), zmp.NewReader(1)
		hello, helloErr := reader.ReadHello(src)
		if ready, err := reader.ReadReady(src, hello, want.LaneCount); ready != want || helloErr != nil || err != nil {
			t.Errorf("got %+v, %v and %v, want %+v", ready, helloErr, err, want)
		}
	}
	for i, want := range []string{
		`0 0 ["hi"]`, `0 0 [""]`, `1 1 ["a" "bc"]`, `2 1 ["ok"]`, `3 7 ["\x00\x00\x00\x02" "no"]`,
		`{WEIGHT 300 false 0} <nil>`, `{FLOWSTATE 0 true 1} <nil>`,
		`{ 0 false 0} the peer says "socket type mismatch" (code 0x05)`,
	} {
		v := vectors[4+i]
		lines, _, err := decode(iotest.OneByteReader(bytes.NewReader(unhex(v.want))), 0)
		if strings.Join(lines, "\n") != want || !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %s and %v, want %s", v.name, lines, err, want)
		}
	}
}

var rejected = map[string]struct {
	stream string
	code   zmp.Code
}{
	"V13 sequence 0":            {"5a01000100000000 0000000000000000", zmp.ZeroSequence},
	"V14 WEIGHT in a record":    {"5a01010000000001 61 5a0102000000000a 574549474854 0000012c", zmp.BadMultipart},
	"V15 long control":          {"5a01020000001001", zmp.TooLarge},
	"kind before flags":         {"5a01e00400000000", zmp.UnknownKind},
	"control with more":         {"5a01030000000000", zmp.BadFlags},
	"subscribe with cancel":     {"5a01180000000000", zmp.BadFlags},
	"request on a control":      {"5a01020100000000 0000000000000001", zmp.BadFlags},
	"request in a record":       {"5a01010000000000 5a01000100000000 0000000000000001", zmp.BadMultipart},
	"parts add up to too much":  {"5a01010000000003 616263 5a01000000000002", zmp.TooLarge},
	"too many parts":            {strings.Repeat("5a01010000000000", zmp.MaxParts+1), zmp.TooLarge},
	"ends in a header":          {"5a0100", zmp.Truncated},
	"ends in a body":            {"5a01000000000002 61", zmp.Truncated},
	"ends after a part of many": {"5a01010000000001 61", zmp.Truncated},
}

func TestBadStreamsGetTheirCodes(t *testing.T) {
	for name, bad := range rejected {
		lines, _, err := decode(bytes.NewReader(unhex(bad.stream)), 4)
		if breach, ok := errors.AsType[*zmp.Error](err); !ok || breach.Code != bad.code || len(lines) > 0 {
			t.Errorf("%s: got %v and %v, want code 0x%02x", name, lines, err, bad.code)
		}
	}
}

func TestAHeaderAloneAllocatesLittle(t *testing.T) {
	reader := zmp.NewReader(0)
	if _, err := reader.Fill(bytes.NewReader(unhex("5a0100007fffffff 61"))); err != nil {
		t.Fatal(err)
	}
	if record, err := reader.Next(); record != nil || err != nil || reader.Partial() > 2*zmp.Trusted {
		t.Fatalf("got %v and %v, holding %d bytes", record, err, reader.Partial())
	}
}

func FuzzReader(f *testing.F) {
	for _, v := range vectors {
		f.Add(v.encoded)
	}
	for _, bad := range rejected {
		if len(bad.stream) < 1000 {
			f.Add(unhex(bad.stream))
		}
	}
	f.Add(record(zmp.Request, 9, "a", strings.Repeat("b", 20_000), "c"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole, again, err := decode(bytes.NewReader(stream), 1<<20)
		split, _, splitErr := decode(iotest.OneByteReader(bytes.NewReader(stream)), 1<<20)
		if fmt.Sprint(whole, err) != fmt.Sprint(split, splitErr) {
			t.Fatalf("read whole: %v, %v; a byte at a time: %v, %v", whole, err, split, splitErr)
		}
		if lines, _, _ := decode(bytes.NewReader(again), 0); len(lines) == len(whole) && !bytes.HasPrefix(stream, again) {
			t.Fatalf("the records encode as %x", again)
		} else if len(lines) != zmp.CountRecords(again) {
			t.Fatalf("%d records are counted as %d", len(lines), zmp.CountRecords(again))
		}
	})
}

func FuzzHandshake(f *testing.F) {
	f.Add(append(dealer.Frame(), dealerReady.Frame()...))
	f.Add(append(router.Frame(), zmp.Ready{Hello: router, LaneCount: 2, Heartbeat: 5e9, Weight: 7}.Frame()...))
	shake := func(stream []byte) (zmp.Ready, error) {
		src, reader := bytes.NewReader(stream), zmp.NewReader(0)
		hello, err := reader.ReadHello(src)
		if err != nil {
			return zmp.Ready{}, err
		}
		return reader.ReadReady(src, hello, zmp.LaneCount(hello.Type, zmp.Router))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if ready, err := shake(stream); err == nil {
			if again, err := shake(append(ready.Hello.Frame(), ready.Frame()...)); again != ready || err != nil {
				t.Fatalf("%+v comes back as %+v, %v", ready, again, err)
			}
		}
	})
}
