package telemetry_test

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	collect "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/baton-go/baton"
	_ "github.com/baton-go/baton/broker/nats/embedded"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/pgtest"
	_ "github.com/baton-go/baton/store/postgres"
	"github.com/baton-go/baton/telemetry"
)

const (
	traceID   = "0af7651916cd43dd8448eb211c80319c"
	sampled   = "00-" + traceID + "-b7ad6b7169203331-01"
	unsampled = "00-" + traceID + "-b7ad6b7169203331-00"
)

type span struct{ name, id, parent, node, service, failure string }

// A collector keeps the spans of the one trace that the tests send.
type collector struct {
	collect.UnimplementedTraceServiceServer
	t     *testing.T
	stop  func(context.Context) error
	mu    sync.Mutex
	spans []span
}

func (c *collector) Export(_ context.Context, request *collect.ExportTraceServiceRequest) (*collect.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				values := map[string]string{}
				for _, a := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					values[a.Key] = a.Value.GetStringValue()
				}
				if hex.EncodeToString(s.TraceId) == traceID {
					c.spans = append(c.spans, span{s.Name, hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId), values["baton.node"], values["service.name"], s.Status.GetMessage()})
				}
			}
		}
	}
	return &collect.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collect.ExportTraceServiceRequest
	data, err := io.ReadAll(r.Body)
	if err := errors.Join(err, proto.Unmarshal(data, &request)); err != nil || r.URL.Path != "/v1/traces" {
		http.Error(w, fmt.Sprint(err), http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
}

// isolate hides the machine's own settings, and undoes what Setup does.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	t.Cleanup(func() { otel.SetTracerProvider(noop.NewTracerProvider()) })
}

func collectBy(t *testing.T, protocol string) *collector {
	t.Helper()
	isolate(t)
	c := &collector{t: t}
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		collect.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	} else {
		server := httptest.NewServer(c)
		t.Cleanup(server.Close)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	var err error
	if c.stop, err = telemetry.Setup(t.Context(), "bank"); err != nil {
		t.Fatal(err)
	}
	return c
}

// finish stops the nodes, and returns the trace's spans in the order of their names.
func (c *collector) finish(nodes ...*baton.Node) (spans []span, names string) {
	c.t.Helper()
	for _, node := range nodes {
		if err := errors.Join(node.CatchUp(c.t.Context()), node.Stop(c.t.Context())); err != nil {
			c.t.Fatal(err)
		}
	}
	if err := c.stop(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortFunc(c.spans, func(a, b span) int { return cmp.Compare(a.name, b.name) })
	for _, s := range c.spans {
		names += s.name + "; "
	}
	return c.spans, names
}

func open(t *testing.T, b *bank.Bank, config baton.Config) *baton.Node {
	t.Helper()
	config.Store, config.Logger, config.DefaultTimeout = cmp.Or(config.Store, t.TempDir()), slog.New(slog.DiscardHandler), time.Minute
	node, err := baton.Open(t.Context(), b.App, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return node
}

func send(t *testing.T, node *baton.Node, command baton.Command, options ...baton.CallOption) {
	t.Helper()
	if r, err := node.Execute(t.Context(), command, append(options, baton.Wait("settled"))...); r.Committed != baton.CommittedYes {
		t.Fatal(err)
	}
}

// expectOneTree checks that the last span, the caller's, hangs from the given parent and has all the rest.
func expectOneTree(t *testing.T, spans []span) {
	t.Helper()
	root := spans[len(spans)-1]
	if root.parent != "b7ad6b7169203331" || root.service != "bank" {
		t.Errorf("the caller's span is %+v", root)
	}
	for _, s := range spans[:len(spans)-1] {
		if s.parent != root.id {
			t.Errorf("%+v is not under %+v", s, root)
		}
	}
}

func TestARefundedTransferIsOneTrace(t *testing.T) {
	for name, c := range map[string]struct {
		protocol string
		config   baton.Config
	}{
		"over HTTP":        {protocol: "http/protobuf"},
		"over gRPC":        {protocol: "grpc"},
		"through a broker": {config: baton.Config{Broker: "embedded", TopicRoute: []string{"account"}}},
	} {
		t.Run(name, func(t *testing.T) {
			collector, b := collectBy(t, c.protocol), bank.New()
			node := open(t, b, c.config)
			send(t, node, b.Open.To("alice", bank.Open{Owner: "A", Balance: 9}))
			send(t, node, b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 1}), baton.TraceParent(sampled))
			send(t, node, b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 1}), baton.TraceParent(unsampled))
			spans, names := collector.finish(node)
			const want = "commit account.credit; commit account.refund; commit account.transfer; compensate transfers; " +
				"handle statement; handle statement; handle transfers; send account.transfer; "
			if names != want {
				t.Fatalf("got  %s\nwant %s", names, want)
			}
			expectOneTree(t, spans)
		})
	}
}

func TestAChainAcrossNodesIsOneTrace(t *testing.T) {
	config := baton.Config{Store: pgtest.URL(t), Partitions: 4}
	collector, b := collectBy(t, ""), bank.New()
	first, second := open(t, b, config), open(t, b, config)
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		status, err := first.Status(t.Context())
		if len(status.Members) == 2 && len(status.Members[0].Partitions) == 2 && len(status.Members[1].Partitions) == 2 {
			break
		}
		if time.Since(began) > time.Minute {
			t.Fatalf("the nodes did not share the partitions: %+v, %v", status.Members, err)
		}
	}
	send(t, first, b.Open.To("payer", bank.Open{Owner: "P", Balance: 100}))
	var payroll bank.Payroll
	for i := range 12 {
		payroll.Payments = append(payroll.Payments, bank.Transfer{To: fmt.Sprint("payee-", i), Amount: 1})
		send(t, first, b.Open.To(fmt.Sprint("payee-", i), bank.Open{Owner: "P"}))
	}
	send(t, second, b.Payroll.To("payer", payroll), baton.TraceParent(sampled))

	spans, names := collector.finish(first, second)
	credits := map[string]int{}
	for _, s := range spans {
		if s.name == "commit account.credit" {
			credits[s.node]++
		}
	}
	if len(credits) != 2 || strings.Count(names, "commit account.credit") != 12 {
		t.Fatalf("the credits' spans, by node, are %v, in %s", credits, names)
	}
	expectOneTree(t, spans)
}

func TestHandlersAndCallersJoinTheTraceByTheirContexts(t *testing.T) {
	collector, b := collectBy(t, ""), bank.New()
	baton.On(baton.NewReactor(b.App, "mail"), func(s *baton.Step, _ bank.Opened) error {
		_, own := otel.Tracer("test").Start(s.Context(), "call the mail server")
		own.End()
		return baton.Permanent(errors.New("no such mailbox"))
	})
	node := open(t, b, baton.Config{})
	id, _ := trace.TraceIDFromHex(traceID)
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{7: 1}, TraceFlags: trace.FlagsSampled})
	// As with a tracing middleware: the context has a later span of the header's trace.
	_, err := node.Execute(trace.ContextWithSpanContext(t.Context(), parent), b.Open.To("alice", bank.Open{Owner: "A"}), baton.Wait("handled(mail)"), baton.TraceParent(sampled))
	if !errors.Is(err, baton.ErrParked) {
		t.Fatal(err)
	}
	spans, names := collector.finish(node)
	if names != "call the mail server; commit account.open; handle mail; handle statement; send account.open; " {
		t.Fatal(names)
	}
	if own, handler, caller := spans[0], spans[2], spans[4]; own.parent != handler.id || handler.failure != "no such mailbox" || caller.parent != "0000000000000001" || caller.failure == "" {
		t.Fatalf("%+v", spans)
	}
}

func TestSetupDoesNothingUnlessAskedAndNamesABadSetting(t *testing.T) {
	for settings, want := range map[string]string{
		"": "",
		"OTEL_TRACES_EXPORTER=otlp OTEL_SDK_DISABLED=True":                 "",
		"OTEL_TRACES_EXPORTER=none":                                        "",
		"OTEL_TRACES_EXPORTER=zipkin":                                      "OTEL_TRACES_EXPORTER",
		"OTEL_TRACES_EXPORTER=otlp OTEL_EXPORTER_OTLP_PROTOCOL=http/smoke": "OTEL_EXPORTER_OTLP_PROTOCOL",
	} {
		t.Run(settings, func(t *testing.T) {
			isolate(t)
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			before := otel.GetTracerProvider()
			_, err := telemetry.Setup(t.Context(), "bank")
			if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || otel.GetTracerProvider() != before {
				t.Fatalf("got %v, and the provider %T", err, otel.GetTracerProvider())
			}
		})
	}
}
