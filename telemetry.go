package baton

import (
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/internal/subscription"
)

// telemetry is where a node's metrics and traces attach.
type telemetry struct{}

func (*telemetry) start(*Node) {}

func (*telemetry) instrument(*subscription.Definition) {}

func (*telemetry) watch(*kernel.Partition) {}
