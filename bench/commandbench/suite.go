package commandbench

import (
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
)

const (
	bankRole       = "bank"
	bareHTTPRole   = "bare-http"
	bareSocketRole = "bare-socket"
	counterRole    = "restate-counter"
	restateRole    = "restate"
	echoRole       = "echo"
	fillRole       = "fill"
	largeRole      = "large"
	crashRole      = "crash"
	notesRole      = "notes"
	indexedRole    = "indexed-bank"
	gatedRole      = "gated-bank"
)

// Suite returns the command scenarios.
func Suite() harness.Suite {
	var (
		alone    = workload{accounts: accounts, callers: 1, plan: "committed"}
		hot      = workload{accounts: 1, callers: callers, plan: "committed"}
		unasked  = workload{accounts: accounts, callers: callers}
		chain    = workload{accounts: accounts, callers: callers, plan: bank.TransferChain, transfers: 1}
		settled  = workload{accounts: accounts, callers: callers, plan: "settled", transfers: 1}
		mixed    = workload{accounts: accounts, callers: callers, plan: "committed", transfers: 0.1}
		overload = workload{accounts: accounts, callers: 16_384, plan: "committed", transfers: 0.1}

		embedded = inProcess(onFolder, deposits)
		postgres = inProcess(onPostgres, deposits)
		overHTTP = served(bankRole, onFolder, 1, byHTTP)
	)
	latency := scenario("embedded-latency", 0.7, byMedian(inProcess(onFolder, alone)), byMedian(appendAndSync))
	latency.Unit, latency.LowerIsBetter = "µs", true
	rebuilt := scenario("rebuild", 3, rebuild, embedded)
	rebuilt.Unit = "entries/s"
	return harness.Suite{
		Scenarios: []harness.Scenario{
			scenario("embedded", 2, embedded, tunedPebble),
			scenario("embedded-stock", 2, embedded, stockPebble),
			latency,
			scenario("embedded-hot", 0.8, inProcess(onFolder, hot), embedded),
			scenario("embedded-default", 0.5, inProcess(onFolder, unasked), embedded),
			scenario("embedded-chain", 0.2, inProcess(onFolder, chain), embedded),
			scenario("embedded-settled", 0.7, inProcess(onFolder, settled), inProcess(onFolder, chain)),
			scenario("embedded-large", 0.4, large, embedded),
			scenario("embedded-overload", 0.9, inProcess(onFolder, overload), inProcess(onFolder, mixed)),
			rebuilt,
			scenario("http", 0.6, overHTTP, bareEcho),
			scenario("http-floor", 0, served(bareHTTPRole, onFolder, 1, byHTTP), bareEcho),
			scenario("http-restate", 10, overHTTP, restateCounter),
			scenario("client", 1.5, served(bankRole, onFolder, 1, byClient), bareEcho),
			scenario("client-floor", 0, served(bareSocketRole, onFolder, 1, byBareSocket), bareEcho),
			scenario("postgres", 6, postgres, readThenInsert),
			scenario("postgres-axon", 4, postgres, axon),
			scenario("postgres-chain", 0.25, inProcess(onPostgres, chain), postgres),
			scenario("postgres-http", 0.4, served(bankRole, onPostgres, 1, byHTTP), bareEcho),
			scenario("postgres-http-floor", 0, served(bareHTTPRole, onPostgres, 1, byHTTP), bareEcho),
			scenario("cluster", 0.6, served(bankRole, onPostgres, 3, byClient), served(bankRole, onPostgres, 1, byClient)),
		},
		Roles: map[string]harness.Role{
			bankRole:       serveApp(newBank, nil),
			bareHTTPRole:   serveApp(newBank, bareHTTP),
			bareSocketRole: serveApp(newBank, bareSocket),
			counterRole:    serveCounter,
			restateRole:    driveRestate,
			echoRole:       serveEcho,
			fillRole:       fill,
			largeRole:      driveLarge,
			crashRole:      crash,
			notesRole:      serveApp(func() *baton.App { return newNotes().app }, nil),
			indexedRole:    serveApp(func() *baton.App { b, _ := indexedBank(); return b.App }, nil),
			gatedRole:      serveApp(func() *baton.App { return gatedBank().App }, nil),
		},
	}
}

func newBank() *baton.App { return bank.New().App }

func scenario(name string, target float64, ours, baseline harness.Side) harness.Scenario {
	return harness.Scenario{Name: name, Unit: "commands/s", Target: target, Duration: 10 * time.Second, Ours: ours, Baseline: baseline}
}
