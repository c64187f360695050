package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/pgtest"
)

const (
	accounts = partitions // of each kind
	callers  = 8
	opening  = 1000
)

// A workload moves money until it is audited. Tills take only deposits, withdrawals and reads, so
// their history can be checked for linearizability. Payers take transfers, payrolls and timers.
// If there is a broker, each caller also sends scans of parcels through it.
type workload struct {
	*cluster
	service baton.Service
	// strict has any failed call fail the test. Otherwise it is sent again, under its request id.
	strict bool

	began    time.Time
	stop     context.CancelFunc
	callers  sync.WaitGroup
	calls    atomic.Int64
	failures atomic.Int64
	routed   atomic.Bool  // some command to an account went by the topic route
	quiet    sync.RWMutex // held for writing while no call may be made

	mu       sync.Mutex
	books    map[string]int64    // each account's balance, by what callers were told
	shown    map[string]uint64   // the version that each statement is known to have reached
	scans    map[string][]string // each parcel's, in the order in which they were accepted
	history  []porcupine.Operation
	commands int // that callers sent, and so the log must have
	slowest  time.Duration
}

// Each partition has one account of each kind, so a node has every kind of work, whatever share it gets.
func till(i int) string  { return idIn("account", fmt.Sprintf("till-%d-", i), i%partitions) }
func payer(i int) string { return idIn("account", fmt.Sprintf("payer-%d-", i), i%partitions) }

func (c *cluster) startWorkload(s baton.Service, strict bool, seed uint64) *workload {
	w := &workload{
		cluster: c, service: s, strict: strict, began: time.Now(),
		books: map[string]int64{}, shown: map[string]uint64{}, scans: map[string][]string{},
	}
	var opened []<-chan outcome
	for i := range accounts {
		for _, id := range []string{till(i), payer(i)} {
			opened = append(opened, begin(c.t.Context(), s, app.Open.To(id, bank.Open{Owner: id, Balance: opening})))
			w.books[id] = opening
			w.commands++
		}
	}
	for _, call := range opened {
		succeed(c.t, call)
	}
	ctx, stop := context.WithCancel(c.t.Context())
	w.stop = stop
	c.t.Cleanup(w.callers.Wait)
	for i := range uint64(callers) {
		random := rand.New(rand.NewPCG(seed, i))
		w.callers.Go(func() {
			for n := 0; ctx.Err() == nil && !c.t.Failed(); n++ {
				if requestID := fmt.Sprintf("request-%d-%d", i, n); c.broker != nil && random.IntN(4) == 0 {
					w.scan(random, fmt.Sprintf("parcel-%d-%d", i, n/callsPerParcel), requestID)
				} else {
					w.step(random, requestID)
				}
				w.calls.Add(1)
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) // the nodes need the processors more
			}
		})
	}
	w.progress()
	return w
}

// progress waits until the callers have made some more calls.
func (w *workload) progress() {
	w.t.Helper()
	goal := w.calls.Load() + 8*callers
	eventually(w.t, "calls are answered", func() bool { return w.calls.Load() >= goal || w.t.Failed() })
	if w.t.Failed() {
		w.t.FailNow()
	}
}

func (w *workload) step(random *rand.Rand, requestID string) {
	w.quiet.RLock()
	defer w.quiet.RUnlock()
	amount, from := 1+random.Int64N(200), payer(random.IntN(accounts))
	payment := func() bank.Transfer { // now and then to an account that is not there
		return bank.Transfer{To: payer(random.IntN(accounts + 1)), Amount: 1 + random.Int64N(100)}
	}
	switch id := till(random.IntN(accounts)); random.IntN(10) {
	case 0, 1:
		w.change(id, amount, app.Deposit.To(id, bank.Deposit{Amount: amount}), requestID)
	case 2, 3:
		w.change(id, -amount, app.Withdraw.To(id, bank.Withdraw{Amount: amount}), requestID)
	case 4, 5:
		w.read(id)
	case 6, 7:
		p := payment()
		w.pay(from, app.Transfer.To(from, p), bank.TransferChain, requestID, p)
	case 8:
		payments := []bank.Transfer{payment(), payment(), payment()}
		w.pay(from, app.Payroll.To(from, bank.Payroll{Payments: payments}), "settled", requestID, payments...)
	case 9:
		at := time.Now().Add(time.Duration(random.IntN(1000)) * time.Millisecond)
		if _, ok := w.send(app.ScheduleDeposit.To(from, bank.ScheduleDeposit{Amount: amount, At: at}), "committed", requestID); ok {
			w.book(from, amount)
		}
	}
}

// persist makes a call until it has an answer other than a failure, and reports whether it got one.
func (w *workload) persist(call func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*patience)
	defer cancel()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := call(ctx)
		refusal, _ := errors.AsType[*baton.Error](err)
		switch {
		case err == nil || refusal != nil && refusal.Status() == baton.Rejected:
			w.mu.Lock()
			defer w.mu.Unlock()
			w.slowest = max(w.slowest, time.Since(began))
			return true
		case w.t.Context().Err() != nil:
			return false
		case w.strict || refusal == nil || !refusal.Retry || ctx.Err() != nil:
			w.t.Errorf("a call failed: %v", err)
			return false
		}
		w.failures.Add(1)
	}
}

// send gets a command its outcome, and reports whether it committed.
func (w *workload) send(command baton.Command, plan, requestID string) (r baton.Result, committed bool) {
	answered := w.persist(func(ctx context.Context) (err error) {
		r, err = w.service.Execute(ctx, command, baton.Wait(plan), baton.RequestID(requestID))
		return err
	})
	if !answered {
		return r, false
	}
	w.mu.Lock()
	w.commands++
	w.mu.Unlock()
	if r.Durable {
		w.routed.Store(true)
	}
	switch err := r.Err(); {
	case err == nil && r.Hop.Subscription == "statement":
		w.checkShown(r.Ref.ID, r.Version, "a wait was early (G7)")
	case err == nil, errors.Is(err, bank.ErrInsufficientFunds), errors.Is(err, baton.ErrNotFound) && r.Ref.ID == payer(accounts):
	default:
		w.t.Errorf("%s was refused: %v", requestID, err)
	}
	return r, r.Committed == baton.CommittedYes
}

// checkShown reads a statement, through whichever node, which must have reached a version.
func (w *workload) checkShown(id string, version uint64, fault string) {
	var statement baton.Item[bank.Statement]
	answered := w.persist(func(ctx context.Context) (err error) {
		statement, err = app.Statements.Get(ctx, w.service, id)
		return err
	})
	if answered && statement.Version < version {
		w.t.Errorf("%s: the statement of %s is at version %d, not %d", fault, id, statement.Version, version)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shown[id] = max(w.shown[id], statement.Version)
}

// checkHarmless lets a stale write happen while the callers rest, so that no later one covers it up.
func (w *workload) checkHarmless(write func()) {
	w.quiet.Lock()
	defer w.quiet.Unlock()
	write()
	for id, version := range maps.Clone(w.shown) {
		w.checkShown(id, version, "a view went back (G5)")
	}
}

func (w *workload) book(id string, amount int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.books[id] += amount
}

func (w *workload) pay(from string, command baton.Command, plan, requestID string, payments ...bank.Transfer) {
	if _, committed := w.send(command, plan, requestID); !committed {
		return
	}
	for _, p := range payments {
		if p.To != payer(accounts) {
			w.book(from, -p.Amount)
			w.book(p.To, p.Amount)
		}
	}
}

// A tillCall changes a till's balance or, by zero, reads it.
type tillCall struct {
	id     string
	change int64
}

// refused stands for the balance in the answer to a withdrawal that was too large.
const refused = int64(-1)

func (w *workload) change(id string, by int64, command baton.Command, requestID string) {
	called, balance := time.Since(w.began), refused
	if r, committed := w.send(command, "handled(statement)", requestID); committed {
		if err := r.Results.Get("balance", &balance); err != nil {
			w.t.Errorf("%s: %v", requestID, err)
		}
		w.book(id, by)
	}
	w.record(tillCall{id, by}, called, balance)
}

func (w *workload) read(id string) {
	called := time.Since(w.began)
	var account baton.Item[bank.Account]
	w.persist(func(ctx context.Context) (err error) {
		account, err = app.Accounts.Get(ctx, w.service, id)
		return err
	})
	w.record(tillCall{id, 0}, called, account.Value.Balance)
}

func (w *workload) record(call tillCall, called time.Duration, balance int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, porcupine.Operation{Input: call, Call: int64(called), Output: balance, Return: int64(time.Since(w.began))})
}

var tillModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byTill := map[string][]porcupine.Operation{}
		for _, operation := range history {
			id := operation.Input.(tillCall).id
			byTill[id] = append(byTill[id], operation)
		}
		for _, part := range byTill {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return int64(opening) },
	Step: func(state, input, output any) (bool, any) {
		next := state.(int64) + input.(tillCall).change
		if next < 0 {
			return output == refused, state
		}
		return output == next, next
	},
}

// audit ends the workload, and compares what the callers were told with what the cluster has.
func (w *workload) audit() {
	t := w.t
	t.Helper()
	w.progress()
	w.stop()
	w.callers.Wait()
	if t.Failed() {
		t.FailNow()
	}
	t.Logf("%d calls; %d failed attempts; the slowest took %v", w.calls.Load(), w.failures.Load(), w.slowest.Round(time.Millisecond))
	checking := time.Now()
	if verdict := porcupine.CheckOperationsTimeout(tillModel, w.history, patience); verdict != porcupine.Ok {
		t.Errorf("the tills' history is not linearizable (G3): %s", verdict)
	}
	t.Logf("the tills' %d calls were checked in %v", len(w.history), time.Since(checking).Round(time.Millisecond))
	if w.broker != nil {
		w.auditScans()
	}

	conn, schema := pgtest.Connect(t, w.store)
	count := func(sql string, args ...any) (n int64) {
		t.Helper()
		check(t, conn.QueryRow(t.Context(), strings.ReplaceAll(sql, " from ", " from "+schema+"."), args...).Scan(&n))
		return n
	}
	eventually(t, "each timer has fired", func() bool {
		return count(`select count(*) filter (where command = 'schedule-deposit') - count(*) filter (where cause like 'timer %') from entries`) <= 0
	})
	for _, s := range w.running()[0].ask("catch-up").Subscriptions {
		if s.Parked > 0 {
			t.Errorf("%s has parked %d aggregates", s.Name, s.Parked)
		}
	}
	for fault, sql := range map[string]string{
		"versions were written twice (G5)": `select count(*) - count(distinct (aggregate, id, version)) from entries where event_names is not null`,
		"requests have two outcomes (G2)":  `select count(*) - count(distinct (aggregate, id, request_id)) from entries`,
		"positions were skipped (G4)":      `select (select sum(head) from partitions)::bigint - count(*) from entries`,
	} {
		if n := count(sql); n != 0 {
			t.Errorf("%d %s", n, fault)
		}
	}
	if n := count(`select count(*) from entries where aggregate = 'account' and request_id not like 'baton:%'`); n != int64(w.commands) {
		t.Errorf("the log has %d of the callers' commands, not %d (G1)", n, w.commands)
	}
	t.Logf("the log has %d entries, %d of them from timers", count(`select count(*) from entries`), count(`select count(*) from entries where cause like 'timer %'`))

	for id, want := range w.books {
		account, err := app.Accounts.Get(t.Context(), w.service, id)
		check(t, err)
		statement, err := app.Statements.Get(t.Context(), w.service, id)
		check(t, err)
		replayed := bank.Statement{Balance: want, Entries: int(count(`select count(*) from events where id = $1 and name <> 'deposit-scheduled'`, id))}
		if account.Value.Balance != want || statement.Value != replayed {
			t.Errorf("%s has %d and the statement %+v; it should be %+v (G6)", id, account.Value.Balance, statement.Value, replayed)
		}
	}
}
