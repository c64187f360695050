package socket_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
)

// A requester is a Router or a Dealer, as the stress test drives it.
type requester struct {
	*socket.Socket
	request func(socket.RequestOptions, ...[]byte) (socket.ID, error)
	offer   func(socket.RequestOptions, ...[]byte) (socket.ID, error)
}

// No wait here has a timeout short of the test's own, so a lost wake-up fails it.
func TestEveryRequestCompletesExactlyOnceThroughDisconnectsPausesAndWeights(t *testing.T) {
	onBoth(t, func(t *rig) {
		const seed, workers, each = 1, 8, 1500
		tight := socket.Options{ID: "server", SendHighWater: 4000, ReceiveHighWater: 4000, RequestTimeout: time.Hour, ReconnectInterval: time.Millisecond}
		server := t.router(tight)
		url := t.bind(server.Socket)
		t.serve(server.Socket, func(m socket.Message) {
			if m.Parts[0][7]%4 == 0 {
				go server.Respond(m.Token, m.Parts...) //nolint:errcheck // the requester may have gone
			} else {
				_ = server.Respond(m.Token, m.Parts...)
				m.Release()
			}
		})
		tight.ID = "0"
		d := t.dealer(tight)
		tight.ID = "1"
		r := t.router(tight)
		t.ok(d.Connect(url))
		t.ok(r.ConnectTo(url, "server"))
		requesters := []requester{
			{d.Socket, func(o socket.RequestOptions, p ...[]byte) (socket.ID, error) { return d.Request(t.ctx, o, p...) }, d.OfferRequest},
			{
				r.Socket,
				func(o socket.RequestOptions, p ...[]byte) (socket.ID, error) {
					return r.Request(t.ctx, "server", o, p...)
				},
				func(o socket.RequestOptions, p ...[]byte) (socket.ID, error) {
					return r.OfferRequest("server", o, p...)
				},
			},
		}

		var completions [workers * each]atomic.Int32
		var total, replies, losses atomic.Int32
		record := func(c socket.Completion) {
			switch {
			case c.Err == nil && binary.BigEndian.Uint64(c.Reply.Parts[0]) == c.Tag:
				replies.Add(1)
			case errors.Is(c.Err, socket.ErrNotConnected):
				losses.Add(1)
			case !errors.Is(c.Err, socket.ErrTimedOut):
				t.Errorf("request %d ended with %v and parts %.20q", c.Tag, c.Err, c.Reply.Parts)
			}
			c.Reply.Release()
			completions[c.Tag].Add(1)
			total.Add(1)
		}
		for _, s := range requesters {
			go func() {
				for c, err := s.NextCompletion(t.ctx); err == nil; c, err = s.NextCompletion(t.ctx) {
					record(c)
				}
			}()
		}

		var running sync.WaitGroup
		for worker := range uint64(workers) {
			running.Go(func() {
				random, s := rand.New(rand.NewPCG(seed, worker)), requesters[worker%2]
				for tag := worker * each; tag < (worker+1)*each; tag++ {
					disturb(server, random)
					if err := submitOneWay(t, s, random, tag, record); err != nil {
						t.Errorf("request %d: %v", tag, err)
						return
					}
				}
			})
		}
		running.Wait()
		t.until("every request complete", func() bool { return total.Load() >= workers*each })
		t.until("nothing held", func() bool {
			s := server.Status()
			return s.ReplyTokens+s.Memory+d.Status().Memory+r.Status().Memory == 0
		})
		for tag := range completions {
			equal(t, "completions of request "+strconv.Itoa(tag), completions[tag].Load(), 1)
		}
		equal(t, "there were replies and losses", replies.Load() > 0 && losses.Load() > 0, true)
	})
}

func disturb(server *socket.Router, random *rand.Rand) {
	// Errors are left alone: a peer may be away just now.
	switch random.IntN(150) {
	case 0:
		_ = server.DisconnectPeer(strconv.Itoa(random.IntN(2)))
	case 1, 2:
		_ = server.Pause()
		time.AfterFunc(time.Millisecond, func() { _ = server.Resume() })
	case 3, 4:
		_ = server.SetWeight(0)
		time.AfterFunc(time.Millisecond, func() { _ = server.SetWeight(100) })
	}
}

// submitOneWay gets one request admitted, by blocking or through wait tokens, with a callback or without.
func submitOneWay(t *rig, s requester, random *rand.Rand, tag uint64, record func(socket.Completion)) error {
	body := [][]byte{binary.BigEndian.AppendUint64(nil, tag), make([]byte, random.IntN(1500))}
	options := socket.RequestOptions{Tag: tag}
	if random.IntN(20) == 0 {
		options.Timeout = time.Duration(1+random.IntN(500)) * time.Microsecond
	}
	if way := random.IntN(3); way < 2 {
		if way == 1 {
			options.Done = record
		}
		_, err := s.request(options, body...)
		return err
	}
	writable := make(chan struct{}, 1)
	options.Done = func(c socket.Completion) {
		if c.Writable {
			writable <- struct{}{}
		} else {
			record(c)
		}
	}
	for {
		if _, err := s.offer(options, body...); !errors.Is(err, socket.ErrBackpressured) {
			return err
		}
		select {
		case <-writable:
		case <-t.ctx.Done():
			return errors.New("its wait token was never woken")
		}
	}
}
