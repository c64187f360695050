package drivertest_test

import (
	"testing"

	"github.com/baton-go/baton/broker/drivertest"
	_ "github.com/baton-go/baton/broker/mem"
)

var t *testing.T

// This is the whole body of package mem's test. A harness that can also freeze or crash its
// server gets more of the suite.
func ExampleRun() {
	drivertest.Run(t, func(*testing.T) drivertest.Harness {
		return drivertest.Harness{URL: "mem://suite", InProcess: true}
	})
}
