package cluster

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A proxy passes TCP connections to a target, as well or as badly as a test wants.
type proxy struct {
	address string
	target  atomic.Pointer[string] // nil while nobody is there
	delay   atomic.Int64
	trap    atomic.Pointer[trap]
	// passage is locked while the proxy is cut. Nothing passes then, and nobody is told.
	passage sync.RWMutex
}

func newProxy(t *testing.T) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(near)
		}
	}()
	return p
}

func (p *proxy) serve(near net.Conn) {
	defer near.Close()
	target := p.target.Load()
	if target == nil {
		return
	}
	far, err := net.Dial("tcp", *target)
	if err != nil {
		return
	}
	var severed atomic.Pointer[trap]
	go p.pump(near, far, func(chunk []byte) ([]byte, bool) {
		t := p.trap.Load()
		commit := t.find(chunk)
		if commit < 0 || !p.trap.CompareAndSwap(t, nil) {
			return chunk, true
		}
		if t.release == nil {
			severed.Store(t)
			return chunk, true
		}
		_, _ = far.Write(chunk[:commit]) // the next write meets any error too
		close(t.sprung)
		<-t.release
		return chunk[commit:], true
	})
	p.pump(far, near, func(chunk []byte) ([]byte, bool) {
		t := severed.Load()
		if t != nil {
			close(t.sprung)
		}
		return chunk, t == nil
	})
}

// pump copies what filter makes of each chunk, until that or either end says no more.
func (p *proxy) pump(from, to net.Conn, filter func([]byte) ([]byte, bool)) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		time.Sleep(time.Duration(p.delay.Load()))
		p.passage.RLock()
		p.passage.RUnlock() //nolint:staticcheck // it only waits for the cut to heal
		chunk, goOn := filter(buffer[:n])
		if err != nil || !goOn {
			return
		}
		if _, err := to.Write(chunk); err != nil {
			return
		}
	}
}

// cut stops all traffic until heal is called. What was sent meanwhile then arrives, late.
func cut(t *testing.T, proxies ...*proxy) (heal func()) {
	for _, p := range proxies {
		p.passage.Lock()
	}
	heal = sync.OnceFunc(func() {
		for _, p := range proxies {
			p.passage.Unlock()
		}
	})
	t.Cleanup(heal)
	return heal
}

// A trap is for the next commit that has a word in it, on its way to PostgreSQL.
type trap struct {
	word string
	// whole has it keep back all of a commit, and only one without entries. A stale entry would also
	// be stopped by the log's primary key.
	whole   bool
	sprung  chan struct{}
	release chan struct{}
}

// find returns where to stop such a commit, or -1 if the chunk is none.
func (t *trap) find(chunk []byte) int {
	if t == nil || !bytes.Contains(chunk, []byte("commit_batches")) || !bytes.Contains(chunk, []byte(t.word)) {
		return -1
	}
	if t.whole {
		if bytes.Contains(chunk, []byte("request-")) || bytes.Contains(chunk, []byte("baton:")) {
			return -1
		}
		return 0
	}
	return bytes.LastIndex(chunk, []byte("\x00commit\x00"))
}

// stallCommit lets such a commit take its locks and write its rows, and keeps back its COMMIT.
func (p *proxy) stallCommit(t *testing.T, word string) (sprung <-chan struct{}, release func()) {
	return p.stall(t, &trap{word: word})
}

// waylayCommit keeps back the whole of such a commit, so that it comes late.
func (p *proxy) waylayCommit(t *testing.T, word string) (sprung <-chan struct{}, release func()) {
	return p.stall(t, &trap{word: word, whole: true})
}

func (p *proxy) stall(t *testing.T, stall *trap) (sprung <-chan struct{}, release func()) {
	stall.sprung, stall.release = make(chan struct{}), make(chan struct{})
	p.trap.Store(stall)
	release = sync.OnceFunc(func() { close(stall.release) })
	t.Cleanup(release)
	return stall.sprung, release
}

// severCommit lets such a commit through, and ends its connection in place of the answer.
func (p *proxy) severCommit(word string) (sprung <-chan struct{}) {
	sever := &trap{word: word, sprung: make(chan struct{})}
	p.trap.Store(sever)
	return sever.sprung
}
