package commandbench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
)

// A poster is one keep-alive connection. It shares the cores with the server, so it does only what
// wrk does: net/http's client would cost as much as the server that it measures.
type poster struct {
	conn    net.Conn
	host    string
	answers *bufio.Reader
	request []byte
}

// drivePosters is [drive] for callers that each have a connection.
func drivePosters(ctx context.Context, d time.Duration, callers int, address string, post func(*poster) (int64, error)) (tally, error) {
	var posters []*poster
	defer func() {
		for _, p := range posters {
			_ = p.conn.Close() // every request has its answer
		}
	}()
	return drive(ctx, d, callers, func() (call, error) {
		p, err := dialPoster(address)
		if err != nil {
			return nil, err
		}
		posters = append(posters, p)
		return func(context.Context) (int64, error) { return post(p) }, p.conn.SetDeadline(time.Now().Add(d + time.Minute))
	})
}

func dialPoster(address string) (*poster, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return &poster{conn: conn, host: address, answers: bufio.NewReader(conn)}, nil
}

// postDeposits pays 1 into accounts at random. Every HTTP server that is measured gets these requests.
func postDeposits(ctx context.Context, d time.Duration, address, prefix string) (tally, error) {
	return drivePosters(ctx, d, callers, address, func(p *poster) (int64, error) {
		return 1, p.post(prefix+accountID(rand.IntN(accounts))+"/deposit", `{"amount":1}`)
	})
}

// post sends a command under a fresh key, and fails unless the answer is a 200.
func (p *poster) post(path, body string) error {
	p.request = p.request[:0]
	for _, part := range [...]string{
		"POST ", path, " HTTP/1.1\r\nHost: ", p.host, "\r\nContent-Type: application/json\r\nBaton-Wait: committed\r\nIdempotency-Key: ",
		requestID(), "\r\nContent-Length: ", strconv.Itoa(len(body)), "\r\n\r\n", body,
	} {
		p.request = append(p.request, part...)
	}
	if _, err := p.conn.Write(p.request); err != nil {
		return err
	}
	return p.readAnswer()
}

func (p *poster) readAnswer() error {
	line, err := p.answers.ReadSlice('\n')
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		status := string(line)
		rest, _ := p.answers.Peek(p.answers.Buffered())
		return fmt.Errorf("the server answered %s%s", status, rest)
	}
	length := -1
	for len(line) > len("\r\n") {
		if line, err = p.answers.ReadSlice('\n'); err != nil {
			return err
		}
		if name, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(name, []byte("content-length")) {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return err
			}
		}
	}
	if length < 0 {
		return errors.New("an answer has no Content-Length")
	}
	_, err = p.answers.Discard(length)
	return err
}

// request sends JSON, and returns the body of an answer that is a success.
func request(ctx context.Context, method, url string, header http.Header, body []byte) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = header
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s answered %s: %s", url, response.Status, text)
	}
	return response.Body, nil
}

// bareEcho measures the least that a JSON service on net/http does.
func bareEcho(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := withProcess(ctx, echoRole, nil, func(_ *process, address string) (err error) {
		t, err = postDeposits(ctx, d, address, accountsPath)
		return err
	})
	return t.sample(), err
}

func serveEcho(ctx context.Context, _ []string) error {
	return serveHTTP(ctx, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var deposit bank.Deposit
		if err := json.NewDecoder(r.Body).Decode(&deposit); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(deposit) // the caller notices
	})})
}

// serveHTTP is a role's body: it reports a loopback address, and serves it.
func serveHTTP(ctx context.Context, s *http.Server) error {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	if err := report(listener.Addr().String()); err != nil {
		return err
	}
	context.AfterFunc(attend(ctx, func() {}), func() { _ = s.Close() })
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
