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
	chaosCalm    = flag.Bool("calm", false, "has TestChaos bring no faults, so that none clears away a leak")
)

// A fault befalls a node, lasts for a while, and is over when the function returns.
type fault struct {
	name  string
	fatal bool // to the node's process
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
		{name: "kill", fatal: true, bring: func(n *node, random *rand.Rand) {
			n.kill()
			while(random)
			n.start()
		}},
		{name: "restart with a skewed clock", fatal: true, bring: func(n *node, random *rand.Rand) {
			n.stop()
			n.Skew = time.Duration(random.IntN(20_000)-10_000) * time.Millisecond
			n.start()
		}},
		{name: "freeze", bring: func(n *node, random *rand.Rand) {
			defer n.freeze()()
			while(random)
		}},
		{name: "freeze in mid-commit", bring: func(n *node, random *rand.Rand) {
			sprung, release := n.database.stallCommit(n.t, "account")
			spring(n, sprung)
			defer n.freeze()()
			defer release()
			while(random)
		}},
		{name: "deliver a commit after its node is replaced", bring: func(n *node, _ *rand.Rand) {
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
		{name: "cut a commit's connection", bring: func(n *node, _ *rand.Rand) { spring(n, n.database.severCommit("request-")) }},
		{name: "cut off from the database", bring: func(n *node, random *rand.Rand) {
			defer cut(n.t, n.database)()
			while(random)
		}},
		{name: "cut off from a node", bring: func(n *node, random *rand.Rand) {
			defer cut(n.t, link(n, n.others(n)[random.IntN(2)])...)()
			while(random)
		}},
		{name: "delay the database and a link", bring: func(n *node, random *rand.Rand) {
			for _, p := range append(link(n, n.others(n)[random.IntN(2)]), n.database) {
				p.delay.Store(int64(time.Duration(random.IntN(100)) * time.Millisecond))
				defer p.delay.Store(0)
			}
			while(random)
		}},
		{name: "crash the database", bring: func(n *node, _ *rand.Rand) {
			database.Kill()
			check(n.t, database.Restart())
		}},
		{name: "crash the broker", bring: func(n *node, _ *rand.Rand) { check(n.t, w.broker.Restart()) }},
		{name: "rotate the broker's credentials", bring: func(_ *node, random *rand.Rand) {
			// Nodes look at the file each second, so some are cut off before they have moved.
			w.broker.rotate(time.Duration(random.IntN(2000)) * time.Millisecond)
		}},
	}
}

var calm = fault{name: "no fault", bring: func(*node, *rand.Rand) { time.Sleep(10 * time.Second) }}

// G1-G8, W37 under faults of every kind, one after another.
func TestChaos(t *testing.T) {
	t.Parallel()
	database := servers.Own(t, "postgres")
	c := newIdleCluster(t, database.File("url")+"&schema=baton")
	c.useBroker("parcel")
	// One node sends money by the topic route too. Another is never ended, so that a leak adds up.
	c.nodes[2].TopicRoute = []string{"parcel", "account"}
	elder := c.nodes[0]
	elder.CacheBytes = smallCache
	c.startNodes(1, 1, 1)

	w := c.startWorkload(c.dial(c.nodes...), false, *chaosSeed)
	random, all := rand.New(rand.NewPCG(*chaosSeed, callers)), faults(w, database)
	if *chaosCalm {
		all = []fault{calm}
	}
	t.Logf("seed %d", *chaosSeed)

	// Each round has every fault, in a new order.
	var footprints []footprint
	for len(footprints) == 0 || time.Since(w.began).Minutes() < *chaosMinutes {
		for _, i := range random.Perm(len(all)) {
			victims := c.nodes
			if all[i].fatal {
				victims = c.others(elder)
			}
			n := victims[random.IntN(len(victims))]
			t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), n.Name, all[i].name)
			all[i].bring(n, random)
			w.progress()
		}
		footprints = append(footprints, w.footprintAtRest(elder))
	}
	t.Logf("%d rounds, each of %d faults", len(footprints), len(all))
	w.audit()
	checkFlat(t, footprints)
}
