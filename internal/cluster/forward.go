package cluster

import (
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

const (
	// replyGrace is how long after its deadline a command's reply may still come.
	replyGrace = 2 * time.Second
	// A command without a deadline is sent again after this long without a reply.
	resendAfter = time.Minute
	// putOffFor is the pause before a command is tried again on a node that could not decide it.
	putOffFor = 200 * time.Millisecond
)

// forward sends a command to its partition's owner, and reports false if it cannot do so now.
// Otherwise the command is later replied to, or given to Router.Hold.
func (p *port) forward(partition int, c *core.Command) bool {
	owner := p.owner(partition)
	if owner == "" || owner == p.router.Node {
		p.refresh()
		return false
	}
	now, timeout := time.Now(), resendAfter
	if c.Expired() {
		return false
	} else if !c.Deadline.IsZero() {
		timeout = c.Deadline.Sub(now) + replyGrace
	}
	m := wire.Forward(c, now)
	defer m.Release()
	settle := func(done socket.Completion) { p.settle(c, &done) }
	_, err := p.socket.TryRequest(owner, socket.RequestOptions{Timeout: timeout, Done: settle}, m.Bytes())
	if err != nil {
		p.refresh()
	}
	return err == nil
}

// settle takes the end of a forward. Unless the owner says otherwise, it may have committed the
// command; the same ID, sent again, finds that entry.
func (p *port) settle(c *core.Command, done *socket.Completion) {
	defer done.Reply.Release()
	inDoubt := true
	if done.Err == nil {
		var r core.Result
		if wire.ReadResult(done.Reply.Parts[0], &r) == nil {
			c.Reply.Reply(r)
			return
		}
		if doubted, err := wire.ReadReturn(done.Reply.Parts[0]); err == nil {
			inDoubt = doubted
		}
	}
	c.InDoubt = c.InDoubt || inDoubt
	p.refresh()
	p.router.Hold(c)
}

// A guest is another node's command. It runs in a tenure here or goes back: only the node that
// admitted it holds it and knows when to give up.
type guest struct {
	core.Command
	port  *port
	token socket.Token
}

func (p *port) host(token socket.Token, forward []byte) {
	g := &guest{port: p, token: token}
	c := &g.Command
	if wire.ReadForward(forward, c, time.Now()) != nil {
		g.sendBack() // it is in a newer build's format, and waits for such a build
		return
	}
	c.Reply = g
	switch err := p.router.submit(c.Stream.Partition(len(p.router.tenures)), c); err {
	case nil:
	case errNotHere:
		g.sendBack()
	default:
		g.Reply(c.Refusal(core.Committed, err))
	}
}

func (g *guest) Reply(r core.Result) { g.respond(wire.Result(&r)) }

func (g *guest) sendBack() { g.respond(wire.Return(g.InDoubt)) }

func (g *guest) respond(m *wire.Message) {
	defer m.Release()
	_ = g.port.socket.Respond(g.token, m.Bytes()) // without a reply, the sender tries again
}

// A persistence stands between a command and its Replier. It routes the command again when the
// answer is only about the node that gave it, since the partition may soon have another.
type persistence struct {
	router  *Router
	command *core.Command
	next    core.Replier
}

func (p *persistence) Reply(r core.Result) {
	c := p.command
	if r.Error == nil || !isPassing(c, r.Error) || p.router.refusal.Load() != nil {
		c.Reply = p.next
		p.next.Reply(r)
		return
	}
	c.InDoubt = c.InDoubt || r.Committed == core.Unknown
	time.AfterFunc(putOffFor, func() { p.router.Hold(c) })
}

func isPassing(c *core.Command, err *core.Error) bool {
	return err.Is(core.ErrOutdated) || err.Is(core.ErrUnavailable) || mustOutwait(c, err)
}
