package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	nats "github.com/nats-io/nats-server/v2/server"

	"github.com/baton-go/baton/examples/shop/provider"
	"github.com/baton-go/baton/server"
)

const (
	anyPort = "127.0.0.1:0"
	// The tour's holds are short, so that a slow payment can outlast one.
	tourHold = 3 * time.Second
	// launchedVariable tells a service to say where it listens, and to stop when its input ends.
	launchedVariable = "SHOP_LAUNCHED"
)

// launch runs every part of the shop on a temporary folder, until a signal.
func launch(ctx context.Context, brokerURL string) (err error) {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	folder, err := os.MkdirTemp("", "shop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)

	if brokerURL == "" {
		var stop func()
		if brokerURL, stop, err = startNATS(folder); err != nil {
			return err
		}
		defer stop()
	}
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	t := tour{payments: &provider.Server{Delay: tourHold + time.Second}, salesFile: filepath.Join(folder, "sales.db")}
	go http.Serve(listener, t.payments.Handler()) //nolint:errcheck // it ends when the listener is closed

	env := append(os.Environ(), launchedVariable+"=1", "BATON_BROKER="+brokerURL, salesVariable+"="+t.salesFile)
	if t.stock, err = startService(env, folder, "stock", "--hold", tourHold.String()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.stock.stop()) }()
	if t.orders, err = startService(env, folder, "orders", "--provider", "http://"+listener.Addr().String()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.orders.stop()) }()

	if err := t.run(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func startNATS(folder string) (url string, stop func(), err error) {
	token := rand.Text()
	s, err := nats.NewServer(&nats.Options{Host: "127.0.0.1", Port: nats.RANDOM_PORT, Authorization: token, JetStream: true, StoreDir: folder, NoSigs: true})
	if err != nil {
		return "", nil, err
	}
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		return "", nil, errors.New("the NATS server did not start")
	}
	return fmt.Sprintf("nats://%s@%s", token, s.Addr()), s.Shutdown, nil
}

// A service is this program again, in another process.
type service struct {
	server.Running
	process *exec.Cmd
	input   io.Closer
}

func startService(env []string, folder, name string, flags ...string) (*service, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{name, "--store", filepath.Join(folder, name), "--listen", anyPort, "--admin", anyPort, "--socket", anyPort, "--log-level", "warn"}
	s := &service{process: exec.Command(self, append(args, flags...)...)}
	s.process.Env, s.process.Stderr = env, os.Stderr
	if s.input, err = s.process.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.process.StdoutPipe()
	if err == nil {
		err = s.process.Start()
	}
	if err != nil {
		return nil, err
	}
	if json.NewDecoder(output).Decode(&s.Running) != nil {
		return nil, errors.Join(fmt.Errorf("%s did not start", name), s.stop())
	}
	return s, nil
}

func (s *service) stop() error { return errors.Join(s.input.Close(), s.process.Wait()) }

// The rest runs in a service's process.

func announce(_ context.Context, r server.Running) error {
	if os.Getenv(launchedVariable) == "" {
		return nil
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func lifetime() context.Context {
	if os.Getenv(launchedVariable) == "" {
		return context.Background()
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}
