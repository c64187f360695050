// Package telemetry exports a service's traces to an OpenTelemetry collector.
//
// Package server calls it. A program that sets its own global tracer provider before baton.Open
// does not need it. Metrics need no setup: package console serves them.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// Setup sets the global tracer provider as the standard OTEL_* variables say, and must come before
// baton.Open. It does nothing unless one of them gives an OTLP endpoint, or OTEL_TRACES_EXPORTER is
// "otlp". OTEL_SERVICE_NAME overrides service. Stop sends the spans that are left.
func Setup(ctx context.Context, service string) (stop func(context.Context) error, err error) {
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, fmt.Errorf("telemetry: %w", err)
	}
	if exporter == nil {
		return func(context.Context) error { return nil }, nil
	}
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("telemetry: OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(about))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}))
	return provider.Shutdown, nil
}

// newExporter returns nil if no traces are wanted.
func newExporter(ctx context.Context) (trace.SpanExporter, error) {
	kind := setting("OTEL_TRACES_EXPORTER")
	switch {
	case kind == "none", setting("OTEL_SDK_DISABLED") == "true", kind == "" && otlpSetting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf(`OTEL_TRACES_EXPORTER is %q; it must be "otlp" or "none"`, kind)
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf(`the OTLP protocol is %q; OTEL_EXPORTER_OTLP_PROTOCOL must be "http/protobuf" or "grpc"`, protocol)
	}
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

func otlpSetting(name string) string {
	return cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_"+name), setting("OTEL_EXPORTER_OTLP_"+name))
}
