package server

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/socketapi"
	"github.com/baton-go/baton/telemetry"
)

// A service is one run of an app, from its flags to its stop.
type service struct {
	app   *baton.App
	flags flags

	// What the options add.
	ownFlags             *flag.FlagSet
	configure            []func(*baton.Config) error
	authenticators       []auth.Authenticator
	routes, publicRoutes []func(*http.ServeMux, *baton.Node)
	middleware           []func(http.Handler) http.Handler
	onReady              []func(context.Context, Running) error
	mistake              error

	logger     *slog.Logger
	node       *baton.Node
	api, admin *port
	socket     *socketapi.Server
	stopping   atomic.Bool
}

// lastAnswers is how long the answers of a stopped node, and the last spans, get to leave.
const lastAnswers = 2 * time.Second

func (s *service) run(ctx context.Context, log io.Writer) error {
	if err := s.settle(log); err != nil {
		return err
	}
	credentials, err := s.credentials(ctx)
	if err != nil {
		return err
	}
	defer func() { s.api.close(); s.admin.close() }()
	socketAddress, err := s.bindPorts(credentials)
	if err != nil {
		return err
	}
	stopTracing, err := telemetry.Setup(ctx, s.app.Context())
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastAnswers)
		defer cancel()
		if err := stopTracing(ctx); err != nil {
			s.logger.Warn("the last spans were not sent", "error", err)
		}
	}()
	if s.node, err = baton.Open(ctx, s.app, s.flags.node); err != nil {
		return err
	}
	running, err := s.mount(credentials, socketAddress)
	if err != nil {
		return errors.Join(err, s.node.Stop(context.WithoutCancel(ctx)))
	}
	return s.serve(ctx, running)
}

// settle makes the node's configuration and the logger.
func (s *service) settle(log io.Writer) (err error) {
	if s.mistake != nil {
		return s.mistake
	}
	if err := s.flags.tidy(); err != nil {
		return usageError{err}
	}
	if s.flags.node.Logger, err = s.flags.logger(log); err != nil {
		return usageError{err}
	}
	for _, change := range s.configure {
		if err := change(&s.flags.node); err != nil {
			return err
		}
	}
	s.logger = cmp.Or(s.flags.node.Logger, slog.Default())
	return nil
}

// bindPorts checks every address before it binds any. The socket port needs the node, so it is only checked.
func (s *service) bindPorts(c credentials) (socket *net.TCPAddr, err error) {
	var admin *net.TCPAddr
	api, err := s.resolve("listen", s.flags.listen, c.api != nil, apiRemedy)
	if err == nil && s.flags.admin != "" {
		admin, err = s.resolve("admin", s.flags.admin, c.admin != nil, adminRemedy)
	}
	if err == nil && s.flags.socket != "" {
		socket, err = s.resolve("socket", s.flags.socket, c.api != nil, apiRemedy)
	}
	if err == nil {
		s.api, err = s.bind("listen", api, c.tls)
	}
	if err == nil && admin != nil {
		s.admin, err = s.bind("admin", admin, c.tls)
	}
	return socket, err
}

func (s *service) mount(c credentials, socket *net.TCPAddr) (r Running, err error) {
	r = Running{Node: s.node, API: s.api.url()}
	if s.api.Handler, err = s.apiHandler(c.api); err != nil {
		return r, err
	}
	if s.admin != nil {
		r.Admin = s.admin.url()
		if s.admin.Handler, err = s.adminHandler(c.admin); err != nil {
			return r, err
		}
	}
	if socket != nil {
		if s.socket, err = socketapi.Listen(s.node, socketapi.Config{Address: socket.String(), TLS: c.tls, Authenticate: c.api}); err != nil {
			return r, fmt.Errorf("--socket: %w", err)
		}
		r.Socket = s.socket.Addr()
	}
	return r, nil
}

// serve runs until ctx ends or something fails, and then stops everything.
func (s *service) serve(ctx context.Context, r Running) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures := make(chan error, 2+len(s.onReady))
	var routines sync.WaitGroup
	start := func(run func() error) {
		routines.Go(func() {
			if err := run(); err != nil {
				failures <- err
			}
		})
	}
	start(s.api.serve)
	if s.admin != nil {
		start(s.admin.serve)
	}
	s.logger.Info("serving", "context", s.app.Context(), "api", r.API, "admin", cmp.Or(r.Admin, off), "socket", cmp.Or(r.Socket, off))
	for _, run := range s.onReady {
		start(func() error { return run(ctx, r) })
	}

	var failure error
	select {
	case <-ctx.Done():
	case failure = <-failures:
	}
	s.stopping.Store(true)
	cancel()
	s.logger.Info("stopping; another signal ends the process at once")
	time.Sleep(s.flags.shutdownDelay)
	err := s.stop(context.WithoutCancel(ctx))
	routines.Wait()
	return errors.Join(failure, err)
}

// stop lets requests finish before the node refuses any, since one may send several commands.
// They get most of the time; the node needs the rest for what they leave.
func (s *service) stop(ctx context.Context) error {
	timeout := cmp.Or(s.flags.node.StopTimeout, defaultStopTimeout)
	stopping, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answering, hangUp := context.WithCancel(ctx)
	defer hangUp()

	drained := make(chan error, 1)
	go func() { drained <- s.drain(answering) }()
	select {
	case err := <-drained:
		drained <- err
	case <-time.After(timeout * 4 / 5):
	}
	err := s.node.Stop(stopping)
	defer time.AfterFunc(lastAnswers, hangUp).Stop()
	if <-drained != nil {
		err = errors.Join(err, errors.New("some requests were still unanswered at --shutdown-timeout"))
	}
	s.api.close()
	s.admin.close()
	return err
}

// drain closes the API and socket ports, and waits until their requests are answered.
func (s *service) drain(ctx context.Context) error {
	var ports errgroup.Group
	ports.Go(func() error { return s.api.Shutdown(ctx) })
	if s.socket != nil {
		ports.Go(func() error { return s.socket.Shutdown(ctx) })
	}
	return ports.Wait()
}
