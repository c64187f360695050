package mem_test

import (
	"testing"

	"github.com/baton-go/baton/broker/drivertest"
	_ "github.com/baton-go/baton/broker/mem"
)

func TestDriver(t *testing.T) {
	drivertest.Run(t, func(*testing.T) drivertest.Harness {
		return drivertest.Harness{URL: "mem://suite", InProcess: true}
	})
}
