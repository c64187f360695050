package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/store"
)

const (
	partitions = 16
	// patience is for what should take a few seconds, on a machine that has other things to do.
	patience = time.Minute
)

var patient = baton.Timeout(patience)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for what another process shows only when asked.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func await[T any](t *testing.T, what string, event <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-event:
	case <-time.After(2 * patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// A cluster is three places for nodes, named a, b and c. Their addresses outlast their processes.
type cluster struct {
	t      *testing.T
	store  string
	nodes  []*node
	broker *natsBroker // nil in most tests
}

type node struct {
	*cluster
	nodeSettings
	database, socket *proxy
	from             map[*node]*proxy // by which each other node dials this one
	logFile          string

	process *exec.Cmd // nil while it is down
	nodeAddresses
}

func newCluster(t *testing.T, storeURL string, builds ...int) *cluster {
	c := newIdleCluster(t, storeURL)
	c.startNodes(builds...)
	return c
}

func newIdleCluster(t *testing.T, storeURL string) *cluster {
	c, logs := &cluster{t: t, store: storeURL}, t.ArtifactDir()
	for _, name := range []string{"a", "b", "c"} {
		n := &node{cluster: c, database: newProxy(t), socket: newProxy(t), from: map[*node]*proxy{}, logFile: filepath.Join(logs, name)}
		u, err := url.Parse(storeURL)
		check(t, err)
		n.database.target.Store(new(u.Host))
		query := u.Query()
		query.Set("sslmode", "disable") // traps read the traffic
		u.Host, u.RawQuery = n.database.address, query.Encode()
		n.nodeSettings = nodeSettings{Name: name, Store: u.String(), Links: map[string]string{}, Build: 1}
		c.nodes = append(c.nodes, n)
	}
	for _, n := range c.nodes {
		for _, other := range c.others(n) {
			n.from[other] = newProxy(t)
			other.Links[n.Name] = n.from[other].address
		}
	}
	t.Cleanup(c.end)
	return c
}

// startNodes starts a node of each build given, at once, and waits until they have shared out the partitions.
func (c *cluster) startNodes(builds ...int) {
	var serving []func()
	for i, build := range builds {
		c.nodes[i].Build = build
		serving = append(serving, c.nodes[i].launch())
	}
	for _, wait := range serving {
		wait()
	}
	c.settle()
}

func (c *cluster) end() {
	for _, n := range c.nodes {
		if n.process != nil {
			n.kill()
		}
		log := n.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			c.t.Errorf("node %s met a race or a panic", n.Name)
		}
		if c.t.Failed() {
			c.t.Logf("the log of node %s:\n%s", n.Name, log[max(0, len(log)-16<<10):])
		}
	}
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.process == nil })
}

// settle waits until each running node sees just those, with even shares of all the partitions,
// and has no trouble with a broker.
func (c *cluster) settle() {
	c.t.Helper()
	running := c.running()
	for _, n := range running {
		eventually(c.t, "node "+n.Name+" sees even shares", func() bool {
			status, held := n.ask("status"), 0
			for _, m := range status.Members {
				if share := partitions / len(running); len(m.Partitions) == share || len(m.Partitions) == share+1 {
					held += len(m.Partitions)
				}
			}
			return status.NotReady == "" && status.Broker == "" && len(status.Members) == len(running) && held == partitions
		})
	}
}

// dial returns a client of some nodes.
func (c *cluster) dial(nodes ...*node) *client.Client {
	c.t.Helper()
	var config client.Config
	for _, n := range nodes {
		config.Addresses = append(config.Addresses, n.socket.address)
	}
	dialled, err := client.Dial(c.t.Context(), config)
	check(c.t, err)
	c.t.Cleanup(func() { _ = dialled.Close() })
	return dialled
}

// link returns the proxies between two nodes, whichever dials.
func link(a, b *node) []*proxy { return []*proxy{a.from[b], b.from[a]} }

// logged counts a text in all the nodes' logs.
func (c *cluster) logged(text string) (count int) {
	for _, n := range c.nodes {
		count += strings.Count(n.log(), text)
	}
	return count
}

func (n *node) log() string {
	text, _ := os.ReadFile(n.logFile) // a node that never ran has none
	return string(text)
}

func (n *node) start() { n.launch()() }

func (n *node) launch() (awaitServing func()) {
	settings, err := json.Marshal(n.nodeSettings)
	check(n.t, err)
	logFile, err := os.OpenFile(n.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(n.t, err)
	defer logFile.Close()
	process := exec.Command(os.Args[0])
	process.Env = append(os.Environ(), nodeVariable+"="+string(settings), "GORACE=atexit_sleep_ms=0")
	process.Stderr = logFile
	_, err = process.StdinPipe()
	check(n.t, err)
	stdout, err := process.StdoutPipe()
	check(n.t, err)
	check(n.t, process.Start())
	n.process = process

	return func() {
		if err := json.NewDecoder(stdout).Decode(&n.nodeAddresses); err != nil {
			n.t.Fatalf("node %s did not start: %v", n.Name, err)
		}
		n.aim(new(n.Socket), new(n.Peer))
	}
}

func (n *node) aim(socket, peer *string) {
	n.socket.target.Store(socket)
	for _, p := range n.from {
		p.target.Store(peer)
	}
}

func (n *node) signal(signal syscall.Signal) { check(n.t, n.process.Process.Signal(signal)) }

func (n *node) exit(signal syscall.Signal) error {
	n.aim(nil, nil)
	n.signal(signal)
	defer func() { n.process = nil }()
	return n.process.Wait()
}

func (n *node) kill() { _ = n.exit(syscall.SIGKILL) }

// stop is a graceful one, and must leave nothing unfinished.
func (n *node) stop() {
	n.t.Helper()
	if err := n.exit(syscall.SIGTERM); err != nil {
		n.t.Fatalf("node %s stopped with %v", n.Name, err)
	}
}

// freeze suspends the process until thaw is called.
func (n *node) freeze() (thaw func()) {
	n.signal(syscall.SIGSTOP)
	return sync.OnceFunc(func() { n.signal(syscall.SIGCONT) })
}

func (n *node) ask(what string) baton.NodeStatus {
	n.t.Helper()
	return askFor[baton.NodeStatus](n, what)
}

// askFor sends a request to a node's control port.
func askFor[T any](n *node, what string) (answer T) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.Control+"/"+what, nil)
	check(n.t, err)
	response, err := http.DefaultClient.Do(request)
	check(n.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || json.Unmarshal(body, &answer) != nil {
		n.t.Fatalf("%s on node %s: %s, %v", what, n.Name, body, err)
	}
	return answer
}

// held lists the node's partitions, as it sees them.
func (n *node) held() []int {
	for _, m := range n.ask("status").Members {
		if m.Node == n.Node {
			return m.Partitions
		}
	}
	return nil
}

// own returns an id, with a prefix, of an aggregate whose partition the node holds.
func (n *node) own(aggregate, prefix string) string {
	n.t.Helper()
	held := n.held()
	if len(held) == 0 {
		n.t.Fatalf("node %s holds nothing", n.Name)
	}
	return idIn(aggregate, prefix, held...)
}

func idIn(aggregate, prefix string, among ...int) string {
	for i := 0; ; i++ {
		if id := fmt.Sprint(prefix, i); slices.Contains(among, store.NewStream(aggregate, "", id).Partition(partitions)) {
			return id
		}
	}
}

// An outcome is how a call ended.
type outcome struct {
	baton.Result
	err error
}

// begin makes a call in the background.
func begin(ctx context.Context, s baton.Service, command baton.Command, options ...baton.CallOption) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		r, err := s.Execute(ctx, command, append([]baton.CallOption{patient}, options...)...)
		ended <- outcome{r, err}
	}()
	return ended
}

// succeed waits for a call, which must succeed.
func succeed(t *testing.T, call <-chan outcome) baton.Result {
	t.Helper()
	o := await(t, "a call", call)
	if o.err != nil {
		t.Fatalf("%s to %s ended at %s with %v", o.Command, o.Ref, o.Hop, o.err)
	}
	return o.Result
}

func execute(t *testing.T, s baton.Service, command baton.Command, options ...baton.CallOption) baton.Result {
	t.Helper()
	return succeed(t, begin(t.Context(), s, command, options...))
}
