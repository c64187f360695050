package httpapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/web"
)

// A pipeListener has connections in memory, which a test's clock can wait on.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l <- far
	return near, nil
}

func TestAQuietStreamStaysOpenOnHTTP2(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var http2 http.Protocols
		http2.SetUnencryptedHTTP2(true)
		slowly := func(yield func(baton.Result, error) bool) {
			for i := 0; i < 2 && yield(baton.Result{}, nil); i++ {
				time.Sleep(2 * web.WriteTimeout)
			}
		}
		ended := make(chan struct{})
		server := &http.Server{Protocols: &http2, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer close(ended)
			stream(w, slowly)
		})}
		listener := make(pipeListener)
		go func() { _ = server.Serve(listener) }()
		defer server.Close()

		client := http.Client{Transport: &http.Transport{Protocols: &http2, DialContext: listener.dial}}
		response, err := client.Get("http://localhost/")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		<-ended
		if text := string(body); err != nil || strings.Count(text, "event:") != 2 || !strings.HasSuffix(text, ": end\n\n") {
			t.Errorf("got %q, %v", text, err)
		}
	})
}
