package commandbench

import (
	"time"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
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
	)
	latency := scenario("embedded-latency", 0.7, byMedian(inProcess(onFolder, alone)), byMedian(appendAndSync))
	latency.Unit, latency.LowerIsBetter = "µs", true
	rebuilt := scenario("rebuild", 3, rebuild, embedded)
	rebuilt.Unit = "entries/s"
	return harness.Suite{
		Scenarios: []harness.Scenario{
			scenario("embedded", 2, embedded, plainPebble),
			latency,
			scenario("embedded-hot", 0.8, inProcess(onFolder, hot), embedded),
			scenario("embedded-default", 0.5, inProcess(onFolder, unasked), embedded),
			scenario("embedded-chain", 0.2, inProcess(onFolder, chain), embedded),
			scenario("embedded-settled", 0.7, inProcess(onFolder, settled), inProcess(onFolder, chain)),
			scenario("embedded-overload", 0.9, inProcess(onFolder, overload), inProcess(onFolder, mixed)),
			rebuilt,
			scenario("postgres", 6, postgres, readThenInsert),
			scenario("postgres-chain", 0.25, inProcess(onPostgres, chain), postgres),
		},
	}
}

func scenario(name string, target float64, ours, baseline harness.Side) harness.Scenario {
	return harness.Scenario{Name: name, Unit: "commands/s", Target: target, Duration: 10 * time.Second, Ours: ours, Baseline: baseline}
}
