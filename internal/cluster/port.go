package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/store"
)

// A port is a node's socket to the other nodes. Its routing id is the node's.
type port struct {
	router  *Router
	owner   func(partition int) string // as last seen
	refresh func()                     // has the roster read again

	socket   *socket.Router
	address  string // as advertised
	links    map[string]*link
	routines sync.WaitGroup
}

// A link is what the heartbeat's goroutine knows of the connection to another member.
type link struct {
	dialling bool
	lastUp   time.Time
	reported bool // as being down
}

func (p *port) open(ctx context.Context) error {
	r := p.router
	config, err := credentials(ctx, r.Store, r.Node)
	if err != nil {
		return fmt.Errorf("getting this node's certificate: %w", err)
	}
	p.socket, err = socket.NewRouter(socket.Options{
		ID: r.Node, TLS: config, VerifyPeer: verifyPeer, Handover: true,
		HeartbeatTimeout: lifetime, HandshakeTimeout: lifetime, SendHighWater: 16 << 20,
		// The committer replies, and must not wait: a peer that has stopped reading is disconnected.
		SendTimeout: time.Nanosecond,
	})
	if err != nil {
		return err
	}
	if err := p.bind(strings.TrimSpace(r.Peer), strings.TrimSpace(r.Advertise)); err != nil {
		p.close()
		return err
	}
	p.links = map[string]*link{}
	changes := p.socket.Monitor(socket.Ready, socket.Disconnected)
	p.routines.Go(func() {
		for range changes.Events {
			p.refresh()
		}
	})
	p.routines.Go(func() { _ = p.socket.Serve(context.Background(), p.receive) }) // it fails only once closed
	return nil
}

func (p *port) bind(peer, advertise string) error {
	bound, err := p.socket.Bind("tls://" + cmp.Or(peer, "127.0.0.1:0"))
	if err != nil {
		return fmt.Errorf("listening for other nodes on %q: %w", peer, err)
	}
	p.address, err = advertised(strings.TrimPrefix(bound, "tls://"), advertise)
	return err
}

// advertised is the address that others dial: advertise, with what it leaves out taken from bound.
func advertised(bound, advertise string) (string, error) {
	boundHost, boundPort, _ := net.SplitHostPort(bound)
	host, port, err := net.SplitHostPort(advertise)
	if err != nil {
		host = strings.Trim(advertise, "[]")
	}
	host, port = cmp.Or(host, boundHost), cmp.Or(port, boundPort)
	ip := net.ParseIP(host)
	if number, err := net.LookupPort("tcp", port); err != nil || number == 0 || ip == nil && strings.ContainsAny(host, ":/ ") {
		return "", fmt.Errorf("the address to advertise, %q, must be a host, or a host and a port", advertise)
	}
	if host == "" || ip.IsUnspecified() {
		return "", fmt.Errorf("other nodes cannot dial %q; give the host by which they reach this one in Config.Advertise (--advertise)", bound)
	}
	return net.JoinHostPort(host, port), nil
}

// connect keeps a connection to each other member, and to nobody else. Forwards to a node that has
// gone fail at once, and so find its successor.
func (p *port) connect(members []store.Member) {
	for node := range p.links {
		if !slices.ContainsFunc(members, func(m store.Member) bool { return m.Node == node }) {
			_ = p.socket.DisconnectPeer(node) // it may never have been connected
			delete(p.links, node)
		}
	}
	peers := p.socket.Status().Peers
	for _, m := range members {
		if m.Node == p.router.Node {
			continue
		}
		l := p.links[m.Node]
		if l == nil {
			l = &link{lastUp: time.Now()}
			p.links[m.Node] = l
		}
		if !l.dialling {
			// It fails while a dead member has the same address, which is then soon forgotten.
			l.dialling = p.socket.ConnectTo("tls://"+m.Address, m.Node) == nil
		}
		if slices.ContainsFunc(peers, func(peer socket.Peer) bool { return peer.ID == m.Node }) {
			l.lastUp, l.reported = time.Now(), false
		} else if !l.reported && time.Since(l.lastUp) > 2*lifetime {
			l.reported = true
			p.router.Logger.Error("a living node cannot be reached, so commands for its partitions time out here; check its peer and advertised addresses",
				"node", m.Node, "address", m.Address)
		}
	}
}

func (p *port) receive(m socket.Message) {
	defer m.Release()
	data := m.Parts[0]
	switch {
	case m.Token != 0:
		p.host(m.Token, data)
	case wire.KindOf(data) == wire.KindNews:
		p.refresh()
	default:
		var r core.Result
		if id, err := wire.ReadSignal(data, &r); err == nil {
			p.router.Deliver(id, &r)
		}
	}
}

// signal drops what the connection cannot take now. The wait then finds it in the store.
func (p *port) signal(w store.Wait, r *core.Result) {
	m := wire.Signal(w.ID, r)
	defer m.Release()
	_ = p.socket.TrySend(w.Node, m.Bytes())
}

// sendNews only spares the members the wait for their next heartbeat.
func (p *port) sendNews(members []store.Member) {
	news := wire.News()
	defer news.Release()
	for _, m := range members {
		_ = p.socket.TrySend(m.Node, news.Bytes())
	}
}

// drain has peers hold their forwards for the next owner. Their replies still come.
func (p *port) drain() { _ = p.socket.SetWeight(0) }

func (p *port) close() {
	_ = p.socket.Close() // a peer that misses a reply sends the command again
	p.routines.Wait()
}
