// Package drivertest is the suite that defines a correct driver. It works through package broker,
// and judges by what handlers and publishers can see.
package drivertest

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/baton-go/baton/broker"
)

// A Harness is a broker to test. Only URL is required; a test that needs a missing field is left out.
type Harness struct {
	URL string
	// InProcess says that another process cannot reach the broker.
	InProcess bool
	// AckWait is the broker's deadline for a delivery, if it has one.
	AckWait time.Duration
	// TLSURL has the option ca.
	TLSURL string

	// Freeze makes the server stop answering, and Block makes it hold back publishers alone.
	Freeze, Block func(t *testing.T) (undo func())
	// Crash kills the server. Restart brings it back with its data.
	Crash func(t *testing.T) (restart func())
	// Proxy gives an address to listen on, the server's address behind it, and the URL for a
	// client of the first.
	Proxy func(t *testing.T) (listen, target string, url func(listening string) string)

	// Issue makes new credentials, and Revoke makes the server refuse them.
	Issue  func(t *testing.T) broker.Credentials
	Revoke func(t *testing.T, credentials broker.Credentials)

	// Unroute leaves a topic of one shard and one group with nowhere to put a message.
	Unroute func(t *testing.T, topic, group string)
	// Cancel makes the server drop the consumer of such a topic.
	Cancel func(t *testing.T, topic, group string)
}

type test struct {
	name     string
	run      func(*fixture)
	possible bool
}

// Run runs the suite. Call it first thing in a top-level test: that test is also started in a
// child process, which is sent signals, and there Run does not call setUp.
func Run(t *testing.T, setUp func(t *testing.T) Harness) {
	if url := os.Getenv(childURL); url != "" {
		runChild(t, url, os.Getenv(childTopic))
		return
	}
	h := setUp(t)
	run := func(each test) {
		if each.possible {
			t.Run(each.name, func(sub *testing.T) { each.run(newFixture(sub, h, t.Name())) })
		}
	}

	var together sync.WaitGroup
	slots := make(chan struct{}, 4)
	for _, each := range []test{
		{"a killed member's messages come back in order", testKill, !h.InProcess},
		{"F32 handlers slower than the ack deadline see each message once", testSlowHandlers, true},
		{"F31 members come and go while handlers finish out of order", testMembersChange, true},
		{"F26 SIGTERM under load loses and repeats nothing", testSigterm, !h.InProcess},
		{"F26 a handler past the deadline is left unsettled, and the others are not", testStuckHandler, true},
		{"F27 a shutdown gives each publish in flight one true result", testCloseInFlight, true},
		{"F28 a confirm that is discarded means unknown", testDiscardedConfirm, h.Proxy != nil},
		{"F29 only the publish with nowhere to go fails", testNowhereToGo, h.Unroute != nil},
		{"F33 a consumer that the broker drops comes back", testCancelled, h.Cancel != nil},
		{"messages arrive unchanged", testRoundTrip, true},
		{"each group gets every message", testGroups, true},
		{"a key waits for its retries while others go on", testOrder, true},
		{"what cannot be handled goes to the dead letters", testDeadLetters, true},
		{"a requeued message returns after its delay", testRequeue, true},
		{"one shard pauses while another goes on", testPause, true},
		{"a profile that does not fit is refused", testProfiles, true},
		{"TLS checks the server", testTLS, h.TLSURL != ""},
	} {
		slots <- struct{}{}
		together.Go(func() {
			defer func() { <-slots }()
			run(each)
		})
	}
	together.Wait()

	// These count goroutines or disturb the server, so they run alone.
	for _, each := range []test{
		{"F34 a wrong secret leaves the working connection in place", testWrongSecret, h.Issue != nil},
		{"F34 twenty rotations under load fail nothing and leak nothing", testRotations, true},
		{"F28 F30 a frozen broker means unknown, and delays no shutdown", func(f *fixture) { testStalled(f, h.Freeze) }, h.Freeze != nil},
		{"F30 a blocked broker means unknown, and delays no shutdown", func(f *fixture) { testStalled(f, h.Block) }, h.Block != nil},
		{"F33 F34 service returns after a crash and an expired secret", testOutage, h.Crash != nil && h.Issue != nil},
	} {
		run(each)
	}
}
