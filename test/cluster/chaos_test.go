package cluster

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/baton-go/baton/scripts/servers"
)

var (
	chaosSeed    = flag.Uint64("seed", 1, "decides TestChaos's faults and commands, though not their timing")
	chaosMinutes = flag.Float64("minutes", 0, "how long TestChaos goes on; without it, it brings each fault once")
)

// A fault befalls a node, lasts for a while, and is over when the function returns.
type fault struct {
	name  string
	bring func(n *node, random *rand.Rand)
}

// while lasts up to 5 s, so that leases sometimes run out, and sometimes do not.
func while(random *rand.Rand) { time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond) }

// spring waits for a trap, unless the node commits nothing for a time.
func spring(n *node, sprung <-chan struct{}) {
	select {
	case <-sprung:
	case <-time.After(2 * time.Second):
		n.database.trap.Store(nil)
	}
}

func faults(w *workload, database *servers.Server) []fault {
	return []fault{
		{"kill", func(n *node, random *rand.Rand) {
			n.kill()
			while(random)
			n.start()
		}},
		{"restart with a skewed clock", func(n *node, random *rand.Rand) {
			n.stop()
			n.Skew = time.Duration(random.IntN(20_000)-10_000) * time.Millisecond
			n.start()
		}},
		{"freeze", func(n *node, random *rand.Rand) {
			defer n.freeze()()
			while(random)
		}},
		{"freeze in mid-commit", func(n *node, random *rand.Rand) {
			sprung, release := n.database.stallCommit(n.t, "account")
			spring(n, sprung)
			defer n.freeze()()
			defer release()
			while(random)
		}},
		{"deliver a commit after its node is replaced", func(n *node, _ *rand.Rand) {
			sprung, release := n.database.waylayCommit(n.t, "statement")
			spring(n, sprung)
			defer n.freeze()()
			eventually(n.t, "the node has expired", func() bool { return len(n.others(n)[0].ask("status").Members) < len(n.nodes) })
			for range 4 {
				w.progress()
			}
			w.checkHarmless(func() {
				time.Sleep(time.Second) // for the new owners' last saves
				release()
				time.Sleep(200 * time.Millisecond) // a refused write gives no sign to wait for
			})
		}},
		{"cut a commit's connection", func(n *node, _ *rand.Rand) { spring(n, n.database.severCommit("request-")) }},
		{"cut off from the database", func(n *node, random *rand.Rand) {
			defer cut(n.t, n.database)()
			while(random)
		}},
		{"cut off from a node", func(n *node, random *rand.Rand) {
			defer cut(n.t, link(n, n.others(n)[random.IntN(2)])...)()
			while(random)
		}},
		{"delay the database and a link", func(n *node, random *rand.Rand) {
			for _, p := range append(link(n, n.others(n)[random.IntN(2)]), n.database) {
				p.delay.Store(int64(time.Duration(random.IntN(100)) * time.Millisecond))
				defer p.delay.Store(0)
			}
			while(random)
		}},
		{"crash the database", func(n *node, _ *rand.Rand) {
			database.Kill()
			check(n.t, database.Restart())
		}},
	}
}

// G1-G7 under faults of every kind, one after another.
func TestChaos(t *testing.T) {
	t.Parallel()
	database := servers.Own(t, "postgres")
	c := newCluster(t, database.File("url")+"&schema=baton", 1, 1, 1)
	w := c.startWorkload(c.dial(c.nodes...), false, *chaosSeed)
	random, all := rand.New(rand.NewPCG(*chaosSeed, callers)), faults(w, database)
	t.Logf("seed %d", *chaosSeed)

	// Each round has every fault, in a new order.
	for round := 0; round == 0 || time.Since(w.began).Minutes() < *chaosMinutes; round++ {
		for _, i := range random.Perm(len(all)) {
			n := c.nodes[random.IntN(len(c.nodes))]
			t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), n.Name, all[i].name)
			all[i].bring(n, random)
			w.progress()
		}
	}
	c.settle()
	w.audit()
}
