package messaging

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/shop/orders"
	"github.com/baton-go/baton/examples/shop/provider"
	"github.com/baton-go/baton/examples/shop/stock"
	"github.com/baton-go/baton/httpapi"
	"github.com/baton-go/baton/scripts/servers"
)

const holdFor = 4 * time.Second

func serveStock(ctx context.Context, args []string) error {
	s := stock.New()
	s.HoldFor = holdFor
	return serve(ctx, s.App, baton.Config{Store: args[0], Broker: args[1]})
}

func serveOrders(ctx context.Context, args []string) error {
	db, err := orders.OpenSales(args[0] + ".db")
	if err != nil {
		return err
	}
	s := orders.New(&provider.Client{URL: args[2]}, db)
	return serve(ctx, s.App, baton.Config{Store: args[0], Broker: args[1]})
}

// serve uses the listener that the test has passed on, so that the address outlasts the process.
func serve(ctx context.Context, app *baton.App, config baton.Config) error {
	config.Logger, config.Partitions = logger(), 4
	node, err := baton.Open(ctx, app, config)
	if err != nil {
		return err
	}
	api, err := httpapi.New(node, httpapi.Config{})
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	return http.Serve(listener, api)
}

// A killable is one of the shop's services, in a process of its own.
type killable struct {
	t       *testing.T
	url     string
	process *process
	start   func() *process
}

func startKillable(t *testing.T, role string, args ...string) *killable {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	file, err := listener.File()
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	k := &killable{t: t, url: fmt.Sprintf("http://%s/%s/", listener.Addr(), role)}
	k.start = func() *process { return start(t, role, []*os.File{file}, args...) }
	k.process = k.start()
	return k
}

func (k *killable) crash() {
	k.process.kill()
	k.process = k.start()
}

// post sends a command until it has committed, under one request id.
func (k *killable) post(path, body string) {
	for ctx := k.t.Context(); ctx.Err() == nil; {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, k.url+path, strings.NewReader(body))
		request.Header = http.Header{"Idempotency-Key": {"once"}, "Baton-Wait": {"committed"}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			continue
		}
		if response.Body.Close(); response.StatusCode < http.StatusInternalServerError {
			if response.StatusCode != http.StatusOK {
				k.t.Errorf("%s: %s", path, response.Status)
			}
			return
		}
	}
}

func stateOf[S any](k *killable, path string) S {
	response, err := http.Get(k.url + path)
	must(k.t, err)
	defer response.Body.Close()
	var answer struct{ State S }
	must(k.t, json.NewDecoder(response.Body).Decode(&answer))
	return answer.State
}

// F19, G6: both services and the broker are killed, with sagas, timers, reactors and publishers under
// way. Every order still ends, and the stock, the orders, the money and the sales table agree.
func testShopKills(t *testing.T, server *servers.Server, url string) {
	payments := &provider.Server{Delay: holdFor}
	paymentsServer := httptest.NewServer(payments.Handler())
	t.Cleanup(paymentsServer.Close)
	folder := t.TempDir()
	stocks := startKillable(t, "stock", filepath.Join(folder, "stock"), url)
	shop := startKillable(t, "orders", filepath.Join(folder, "orders"), url, paymentsServer.URL)

	supply := map[string]int64{"plenty": 100_000, "ample": 100_000, "scarce": 9}
	for item, quantity := range supply {
		stocks.post("item/"+item+"/restock", fmt.Sprintf(`{"quantity":%d,"price":250}`, quantity))
	}
	var placed atomic.Int64
	place := func() {
		n := placed.Add(1)
		item := []string{"plenty", "ample", "scarce", "plenty", "unknown"}[n%5]
		method := []string{"card", "card", provider.Declined, "card", "card", provider.Slow, "card"}[n%7]
		shop.post(fmt.Sprintf("order/%d/place", n), fmt.Sprintf(`{"customer":"ann","item":%q,"quantity":%d,"method":%q}`, item, 1+n%3, method))
	}
	loading, stopLoad := context.WithCancel(t.Context())
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		for pace := time.Tick(40 * time.Millisecond); loading.Err() == nil; <-pace {
			place()
		}
	})
	eventually(t, "something is sold", func() bool { return stateOf[stock.Item](stocks, "item/plenty").Sold > 0 })
	// Each kill comes while orders are being paid for.
	for _, kill := range []func(){stocks.crash, shop.crash, func() { must(t, server.Restart()) }} {
		before, _ := payments.Totals()
		eventually(t, "more orders are paid for", func() bool { kept, _ := payments.Totals(); return kept > before+2500 })
		kill()
	}
	stopLoad()
	load.Wait()

	sold, reasons, cents := map[string]int64{}, map[string]int{}, int64(0)
	for n := range placed.Load() {
		var o orders.Order
		eventually(t, fmt.Sprint("the end of order ", n+1), func() bool {
			o = stateOf[orders.Order](shop, fmt.Sprint("order/", n+1))
			return o.Status == orders.StatusCompleted || o.Status == orders.StatusCancelled
		})
		if reasons[o.Reason]++; o.Status == orders.StatusCompleted {
			sold[o.Item], cents = sold[o.Item]+o.Quantity, cents+o.Total
		}
	}
	t.Logf("of %d orders, by reason for cancelling: %v", placed.Load(), reasons)
	reasons["hold.expired"] += reasons["item.no-hold"] // the same, if the payment came before the notice
	for _, reason := range []string{"", "item.out-of-stock", "aggregate.not-found", "hold.expired"} {
		if reasons[reason] == 0 {
			t.Errorf("no order ended for the reason %q", reason)
		}
	}
	for id, quantity := range supply {
		var item stock.Item
		eventually(t, "the end of the holds on "+id, func() bool { item = stateOf[stock.Item](stocks, "item/"+id); return len(item.Holds) == 0 })
		if item.Sold != sold[id] || item.Available != quantity-sold[id] {
			t.Errorf("the orders have %d of %d %s, and the stock says %+v", sold[id], quantity, id, item)
		}
	}
	eventually(t, "the provider keeps only what was sold", func() bool { kept, _ := payments.Totals(); return kept == cents })

	db, err := orders.OpenSales(filepath.Join(folder, "orders.db"))
	must(t, err)
	defer db.Close()
	eventually(t, "the sales table has every sale", func() bool { return salesTotal(t, db) == cents })
}

func salesTotal(t *testing.T, db *sql.DB) (cents int64) {
	must(t, db.QueryRowContext(t.Context(), "select coalesce(sum(cents), 0) from sales").Scan(&cents))
	return cents
}

// F16: another service cancels a timer while it fires. Exactly one of the two takes effect,
// and cancelling one that has fired, was cancelled or never was changes nothing.
func TestAHoldIsEitherSoldOrExpired(t *testing.T) {
	config := baton.Config{Store: "memory://", Broker: memBroker(), Logger: logger(), DefaultTimeout: patience}
	s := stock.New()
	s.HoldFor = 5 * time.Millisecond
	stocks, err := baton.Open(t.Context(), s.App, config)
	must(t, err)
	defer func() { must(t, stocks.Stop(t.Context())) }()

	var sell, release *baton.CommandType[stock.Sell]
	shop := newService("orders", "stock", func(o *service) {
		remote := baton.NewRemote(o.app, "stock")
		sell, release = baton.RemoteCommand[stock.Sell](remote, "item", "sell"), baton.RemoteCommand[stock.Sell](remote, "item", "release")
	}).open(t, config)

	const holds = 60
	_, err = stocks.Execute(t.Context(), s.Restock.To("tea", stock.Restock{Quantity: holds, Price: 1}))
	must(t, err)
	var sold int64
	for n := range holds {
		order := stock.Sell{Order: fmt.Sprint(n)}
		_, err := stocks.Execute(t.Context(), s.Hold.To("tea", stock.Hold{Order: order.Order, Quantity: 1}), baton.Wait("committed"))
		must(t, err)
		time.Sleep(s.HoldFor * time.Duration(n) / (holds / 2)) // sweeps the sale across the expiry
		if _, err := shop.Execute(t.Context(), sell.To("tea", order)); err == nil {
			sold++
		}
		for _, gone := range []stock.Sell{order, {Order: "never"}} {
			if r := shop.send(release.To("tea", gone), "", nil); !r.Unchanged {
				t.Fatalf("releasing the hold %s, which is gone, changed the item", gone.Order)
			}
		}
	}
	must(t, stocks.CatchUp(t.Context()))
	item, err := s.Items.Get(t.Context(), stocks, "tea")
	if must(t, err); item.Value.Sold != sold || item.Value.Available != holds-sold || item.Version != 1+2*holds {
		t.Fatalf("after %d holds and %d sales: %+v", holds, sold, item)
	}
}
