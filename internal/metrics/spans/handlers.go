package spans

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

// Views and projections have no spans for older entries, or a rebuild would add one to every
// trace that there has ever been.
const freshFor = time.Minute

// Instrument gives each call of a subscription's handlers a span, which is in their context.
func (t *Tracer) Instrument(d *subscription.Definition) {
	h := &handlers{t, d.Name, d.Kind}
	if derive := d.Derive; derive != nil {
		d.Derive = func(ctx context.Context, e *store.Entry) (commands []ledger.Command, err error) {
			err = h.run(ctx, "handle", []*store.Entry{e}, func(ctx context.Context) (err error) {
				commands, err = derive(ctx, e)
				return err
			})
			return commands, err
		}
	}
	if compensate := d.Compensate; compensate != nil {
		d.Compensate = func(ctx context.Context, e *store.Entry, c *ledger.Command, why *core.Error) (commands []ledger.Command, err error) {
			err = h.run(ctx, "compensate", []*store.Entry{e}, func(ctx context.Context) (err error) {
				commands, err = compensate(ctx, e, c, why)
				return err
			})
			return commands, err
		}
	}
	if handle := d.Handle; handle != nil {
		d.Handle = func(ctx context.Context, generation int, entries []*store.Entry) error {
			return h.run(ctx, "handle", entries, func(ctx context.Context) error { return handle(ctx, generation, entries) })
		}
	}
	if model := d.View; d.Kind == ledger.View {
		d.View = func(stream store.Stream, stored *view.Document) (view.Value, error) {
			value, err := model(stream, stored)
			return document{value, h}, err
		}
	}
}

type handlers struct {
	*Tracer
	name string
	kind ledger.Kind
}

// run calls handle under a span for each entry. Its context is in the first one's trace.
func (h *handlers) run(ctx context.Context, verb string, entries []*store.Entry, handle func(context.Context) error) (err error) {
	var spans []trace.Span
	inner := ctx
	for i, e := range entries {
		if e.Trace == "" || h.kind.Rebuilds() && h.now().Sub(e.Time) > freshFor {
			continue
		}
		traced, span := h.start(ctx, verb, h.name, e)
		if i == 0 {
			inner = traced
		}
		if span != nil {
			spans = append(spans, span)
		}
	}
	defer func() {
		for _, span := range spans {
			if err != nil {
				span.SetStatus(codes.Error, err.Error())
			}
			span.End()
		}
	}()
	defer core.Recover(&err)
	return handle(inner)
}

type document struct {
	view.Value
	handlers *handlers
}

func (d document) Evolve(e *store.Entry) error {
	return d.handlers.run(context.Background(), "handle", []*store.Entry{e}, func(context.Context) error { return d.Value.Evolve(e) })
}
