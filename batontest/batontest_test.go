package batontest_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
)

// A spy is a test whose failure is not the real test's.
type spy struct {
	testing.TB
	report   string
	cleanups []func()
}

func (s *spy) Error(args ...any)                 { s.report += fmt.Sprintln(args...) }
func (s *spy) Errorf(format string, args ...any) { s.Error(fmt.Sprintf(format, args...)) }
func (s *spy) Fatal(args ...any)                 { s.Error(args...); runtime.Goexit() }
func (s *spy) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }
func (s *spy) Failed() bool                      { return s.report != "" }
func (s *spy) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }

// expect runs a test, and checks that it fails with all of some phrases or, given none, passes.
func expect(t *testing.T, test func(testing.TB), phrases ...string) {
	t.Helper()
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	if len(phrases) == 0 && s.report != "" {
		t.Errorf("the test failed:\n%s", s.report)
	}
	for _, phrase := range phrases {
		if !strings.Contains(s.report, phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, s.report)
		}
	}
}

type (
	meter struct {
		Total int       `json:"total"`
		Last  time.Time `json:"last,omitzero"`
	}
	add struct {
		N int `json:"n"`
	}
	tick  struct{}
	stop  struct{}
	added struct {
		N  int       `json:"n"`
		At time.Time `json:"at,omitzero"`
	}
	addedV1 struct {
		Tens int `json:"tens"`
	}
)

var (
	errOdd    = baton.Reject("meter.odd", "odd numbers are refused")
	errJammed = errors.New("the alarm is jammed")
)

// meters is an app whose saga copies each addition to the meter "sum", and whose reactor can be jammed.
type meters struct {
	app    *baton.App
	meter  *baton.Aggregate[meter]
	add    *baton.CommandType[add]
	tick   *baton.CommandType[tick]
	stop   *baton.CommandType[stop]
	jammed atomic.Bool
	alarms atomic.Int32
}

func newMeters() *meters {
	m := &meters{app: baton.NewApp("meters")}
	m.meter = baton.NewAggregate[meter](m.app, "meter")
	baton.DefineEvent(m.meter, "added", func(s *meter, e added) { s.Total, s.Last = s.Total+e.N, e.At },
		baton.Revision(2), baton.Upcast(1, func(old addedV1) added { return added{N: 10 * old.Tens} }))
	m.add = baton.DefineCommand(m.meter, "add", func(d *baton.Decision, s meter, c add) error {
		if c.N%2 != 0 {
			return errOdd
		}
		d.Emit(added{N: c.N})
		d.Result("total", s.Total+c.N)
		return nil
	}, baton.MayCreate(), baton.Expose(func(p baton.Principal, _ meter) bool { return p.HasRole("clerk") }))
	m.tick = baton.DefineCommand(m.meter, "tick", func(d *baton.Decision, _ meter, _ tick) error {
		d.Emit(added{N: 2, At: d.Now})
		d.Schedule("next", d.Now.Add(time.Hour), m.tick.To(d.Ref.ID, tick{}))
		return nil
	}, baton.MayCreate())
	m.stop = baton.DefineCommand(m.meter, "stop", func(d *baton.Decision, _ meter, _ stop) error {
		d.Cancel("next")
		return nil
	})

	baton.On(baton.NewSaga(m.app, "sum", baton.ParkOnRejection(), baton.FromBeginning()), func(s *baton.Step, e added) error {
		state, err := m.meter.StateAt(&s.Meta)
		if s.Ref.ID != "sum" && state.Total < 100 {
			s.Send(m.add.To("sum", add{N: e.N}))
		}
		return err
	})
	baton.On(baton.NewReactor(m.app, "alarm", baton.Retry(1, time.Millisecond, time.Millisecond)), func(s *baton.Step, _ added) error {
		if m.jammed.Load() && s.Ref.ID != "sum" {
			return errJammed
		}
		m.alarms.Add(1)
		return nil
	})
	return m
}

func TestAnAggregateIsTriedAlone(t *testing.T) {
	m := newMeters()
	batontest.Aggregate(t, m.app, m.meter).
		Given(added{N: 2}, &added{N: 2}, batontest.Stored{Name: "added", JSON: `{"tens": 1}`}).
		When(m.add.To("a", add{N: 4}), baton.RequestID("r"), baton.ExpectVersion(3)).Then(added{N: 4}).ThenResult("total", 18).
		When(m.add.To("a", add{N: 4}), baton.RequestID("r")).Then().ThenState(meter{Total: 18}).
		When(m.tick.To("a", tick{})).ThenScheduled(batontest.Epoch.Add(time.Hour), m.tick.To("a", tick{})).
		When(m.stop.To("a", stop{})).Then().ThenNothingScheduled().
		When(m.stop.To("sum", stop{})).ThenRejected(baton.ErrNotFound).
		As(baton.Principal{Subject: "eve", Tenant: "t"}).When(m.add.To("a", add{N: 2})).ThenRejected(baton.ErrForbidden).
		As(baton.Principal{Roles: []string{"clerk"}, Tenant: "t"}).When(m.add.To("a", add{N: 2})).ThenState(meter{Total: 2})
	batontest.Equal(t, m.alarms.Load(), 0)
}

func TestAWrongExpectationOfAnAggregateFails(t *testing.T) {
	m := newMeters()
	type test = *batontest.AggregateTest[meter]
	even, odd := m.add.To("a", add{N: 4}), m.add.To("a", add{N: 3})
	for phrase, steps := range map[string]func(test){
		"the events (-want +got):\n added {\n-  \"n\": 6\n+  \"n\": 4\n }": func(a test) { a.When(even).Then(added{N: 6}) },
		"+added {":                   func(a test) { a.When(even).Then() },
		"add was refused: meter.odd": func(a test) { a.When(odd).Then() },
		"add succeeded":              func(a test) { a.When(even).ThenRejected(errOdd) },
		"for another reason":         func(a test) { a.When(odd).ThenRejected(baton.ErrExists) },
		"no ThenRejected":            func(a test) { a.When(odd) },
		"odd numbers":                func(a test) { a.When(odd).When(even) },
		"-5\n+4":                     func(a test) { a.When(even).ThenResult("total", 5) },
		`no result named "sum"`:      func(a test) { a.When(even).ThenResult("sum", 4) },
		`+  "total": 4`:              func(a test) { a.When(even).ThenState(meter{}) },
		"+at 2030-01-01T01:00:00Z":   func(a test) { a.When(m.tick.To("a", tick{})).ThenScheduled(batontest.Epoch, even) },
		"+tick to meter/a":           func(a test) { a.When(m.tick.To("a", tick{})).ThenNothingScheduled() },
		"is not an event of meter":   func(a test) { a.Given(add{}).When(even) },
		"cannot take the events":     func(a test) { a.Given(batontest.Stored{Name: "lost", JSON: "{}"}).When(even) },
		"call When before":           func(a test) { a.Then() },
	} {
		expect(t, func(t testing.TB) { steps(batontest.Aggregate(t, m.app, m.meter)) }, phrase)
	}
}

func TestASagaIsTriedAlone(t *testing.T) {
	m := newMeters()
	a, two, four := m.meter.Ref("a"), m.add.To("sum", add{N: 2}), m.add.To("sum", add{N: 4})
	batontest.Saga(t, m.app, "sum").
		When(a, added{N: 2}, added{N: 4}).Then(two, four).
		WhenRejected(four, errOdd).ThenFails(baton.ErrParked).
		Given(added{N: 100}).When(a, added{N: 2}).Then()
	m.jammed.Store(true)
	batontest.Saga(t, m.app, "alarm").When(a, added{}).ThenFails(errJammed)

	for phrase, steps := range map[string]func(*batontest.SagaTest){
		"-  \"n\": 4\n+  \"n\": 2": func(s *batontest.SagaTest) { s.When(a, added{N: 2}).Then(four) },
		"did not send":             func(s *batontest.SagaTest) { s.When(a, added{N: 2}).WhenRejected(four, errOdd) },
		"is not a rejection":       func(s *batontest.SagaTest) { s.When(a, added{N: 2}).WhenRejected(two, baton.ErrBusy) },
		"no ThenFails":             func(s *batontest.SagaTest) { s.When(a, added{N: 2}).WhenRejected(two, errOdd) },
		"did not fail":             func(s *batontest.SagaTest) { s.When(a, added{N: 2}).ThenFails(errOdd) },
	} {
		expect(t, func(t testing.TB) { steps(batontest.Saga(t, m.app, "sum")) }, phrase)
	}
	expect(t, func(t testing.TB) { batontest.Saga(t, m.app, "lost") }, `no saga or reactor named "lost"`)
}

func TestAdvanceStopsAtEachTimer(t *testing.T) {
	m := newMeters()
	service := batontest.Start(t, m.app)
	service.Send(m.tick.To("a", tick{}))
	service.Advance(10*time.Hour + time.Minute)

	batontest.Equal(t, service.Now(), batontest.Epoch.Add(10*time.Hour+time.Minute))
	batontest.Equal(t, batontest.State(service, m.meter, "a"), meter{Total: 22, Last: batontest.Epoch.Add(10 * time.Hour)})
	batontest.Equal(t, batontest.State(service, m.meter, "sum").Total, 22)
}

func TestAdvanceRetriesParkedWork(t *testing.T) {
	m := newMeters()
	service := batontest.Start(t, m.app)
	m.jammed.Store(true)
	if _, err := service.Execute(t.Context(), m.add.To("a", add{N: 2}), baton.Wait("handled(alarm)")); !errors.Is(err, baton.ErrParked) {
		t.Fatal(err)
	}
	service.Advance(5 * time.Minute)
	batontest.Equal(t, m.alarms.Load(), 1) // for "sum"
	m.jammed.Store(false)
	service.Advance(5 * time.Minute)
	batontest.Equal(t, m.alarms.Load(), 2)
}

func TestSendFailsOnARefusalOrParkedWork(t *testing.T) {
	m := newMeters()
	expect(t, func(t testing.TB) { batontest.Start(t, m.app).Send(m.add.To("a", add{N: 1})) }, "add to meters.meter/a failed: meter.odd")
	m.jammed.Store(true)
	expect(t, func(t testing.TB) { batontest.Start(t, m.app).Send(m.add.To("a", add{N: 2})) }, "alarm parked meters.meter/a", "jammed")
}
