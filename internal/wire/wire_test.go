package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton/internal/core"
)

var now = time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)

// filled returns a T in which every exported field is set, so that a field without a place in its
// layout fails the round trip.
func filled[T any]() *T {
	value, n := new(T), 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; {
		case !v.CanSet():
		case v.Type() == reflect.TypeFor[time.Time]():
			v.Set(reflect.ValueOf(now.Add(time.Duration(n) * time.Second)))
		case v.CanInt():
			v.SetInt(int64(-n))
		case v.CanUint():
			v.SetUint(uint64(n%250 + 1))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(hex.EncodeToString([]byte{byte(n)}))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fallthrough
		case v.Kind() == reflect.Array:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		}
	}
	fill(reflect.ValueOf(value).Elem())
	return value
}

func same[T any](t *testing.T, got, want *T, err error) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestEveryFieldSurvives(t *testing.T) {
	for _, want := range []*core.Result{filled[core.Result](), {}} {
		got := new(core.Result)
		same(t, got, want, ReadResult(Result(want).Bytes(), got))
	}
	for _, want := range []*Request{filled[Request](), {}} {
		got := new(Request)
		same(t, got, want, ReadRequest(want.Encode().Bytes(), got))
	}
	for _, want := range []*core.Command{filled[core.Command](), {}} {
		got := new(core.Command)
		want.Stream = core.StreamOf(want.Ref)
		same(t, got, want, ReadForward(Forward(want, now).Bytes(), got, now))
	}
}

func TestDeadlinesAreByTheReceiversClock(t *testing.T) {
	sent, got, ahead := filled[core.Command](), new(core.Command), now.Add(time.Hour)
	sent.Deadline, sent.Wait.Deadline = now.Add(time.Second), now.UnixMilli()+1000
	if err := ReadForward(Forward(sent, now).Bytes(), got, ahead); err != nil {
		t.Fatal(err)
	}
	if got.Deadline.Sub(ahead) != time.Second || got.Wait.Deadline != ahead.UnixMilli()+1000 {
		t.Errorf("the deadlines became %v and %v", got.Deadline, got.Wait.Deadline)
	}
}

func samples() [][]byte {
	return [][]byte{
		Forward(filled[core.Command](), now).Bytes(), Result(filled[core.Result]()).Bytes(), Signal(7, filled[core.Result]()).Bytes(),
		filled[Request]().Encode().Bytes(), Return(true).Bytes(), Page([]byte("{}")).Bytes(),
	}
}

// G11: two builds that claim one version must mean the same bytes by it.
func TestAChangedLayoutNeedsANewVersion(t *testing.T) {
	if sum := xxh3.Hash(bytes.Join(samples(), nil)); Version != 1 || sum != 0xd0a2472bdd3a26cf {
		t.Errorf("version %d has the sum %#x", Version, sum)
	}
}

// recode reads a message by its kind, and writes it again.
func recode(data []byte) (*Message, error) {
	var (
		result  core.Result
		command core.Command
		request Request
	)
	switch KindOf(data) {
	case KindForward:
		err := ReadForward(data, &command, now)
		return Forward(&command, now), err
	case KindSignal:
		id, err := ReadSignal(data, &result)
		return Signal(id, &result), err
	case KindRequest:
		err := ReadRequest(data, &request)
		return request.Encode(), err
	case KindReturn:
		inDoubt, err := ReadReturn(data)
		return Return(inDoubt), err
	case KindPage:
		page, err := ReadPage(data)
		return Page(page), err
	}
	err := ReadResult(data, &result)
	return Result(&result), err
}

func TestADamagedMessageIsRefused(t *testing.T) {
	for _, sample := range samples() {
		for n := range len(sample) {
			if _, err := recode(sample[:n]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("%d bytes of kind %d: %v", n, sample[1], err)
			}
		}
		if _, err := recode(append(sample, 0)); !errors.Is(err, ErrMalformed) {
			t.Errorf("kind %d with a byte too many: %v", sample[1], err)
		}
		if _, err := recode(append([]byte{Version + 1}, sample[1:]...)); !errors.Is(err, ErrVersion) {
			t.Errorf("kind %d of a later version: %v", sample[1], err)
		}
	}
}

func FuzzMessages(f *testing.F) {
	for _, sample := range samples() {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := recode(data)
		if err != nil {
			return
		}
		if second, err := recode(first.Bytes()); err != nil || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("%x became %x, then %x, %v", data, first.Bytes(), second.Bytes(), err)
		}
	})
}
