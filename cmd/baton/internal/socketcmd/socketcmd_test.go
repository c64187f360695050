package socketcmd_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/baton-go/baton/cmd/baton/internal/socketcmd"
	"github.com/baton-go/baton/socket"
)

func run(ctx context.Context, out io.Writer, args ...string) error {
	cmd := socketcmd.Command()
	cmd.SetArgs(args)
	cmd.SetOut(out)
	cmd.SetErr(io.Discard)
	return cmd.ExecuteContext(ctx)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startEcho returns the URL that `echo` prints.
func startEcho(t *testing.T, args ...string) string {
	printed, out := io.Pipe()
	stopped := make(chan error, 1)
	go func() {
		err := run(t.Context(), out, append([]string{"echo"}, args...)...)
		out.CloseWithError(err)
		stopped <- err
	}()
	t.Cleanup(func() { must(t, <-stopped) })
	line, err := bufio.NewReader(printed).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}

func TestCallPrintsWhatEchoAnswers(t *testing.T) {
	for _, bind := range []string{"tcp://127.0.0.1:0", "ws://127.0.0.1:0/echo"} {
		var out strings.Builder
		must(t, run(t.Context(), &out, "call", startEcho(t, "--bind", bind), "hello", "", "--", "-wörld"))
		if want := "hello\n\n-wörld\n"; out.String() != want {
			t.Errorf("%s: got %q, want %q", bind, out.String(), want)
		}
	}
}

func TestEchoAnswersData(t *testing.T) {
	dealer, err := socket.NewDealer(socket.Options{SendTimeout: socket.Unlimited})
	must(t, err)
	defer dealer.Close()
	must(t, dealer.Connect(startEcho(t, "--bind", "tcp://127.0.0.1:0")))
	must(t, dealer.Send(t.Context(), []byte("a"), []byte("b")))
	m, err := dealer.Receive(t.Context())
	must(t, err)
	if len(m.Parts) != 2 || string(m.Parts[0])+string(m.Parts[1]) != "ab" {
		t.Errorf("got %q", m.Parts)
	}
}

func TestTLSNeedsTheAuthority(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	der, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))

	url := startEcho(t, "--bind", "tls://127.0.0.1:0", "--cert", cert, "--key", key)
	must(t, run(t.Context(), io.Discard, "call", url, "hi", "--ca", cert))
	if err := run(t.Context(), io.Discard, "call", url, "hi"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v, want a complaint about the certificate", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"echo":                                     "--bind",
		"echo --bind localhost:5555":               "not a URL like",
		"echo --bind tls://127.0.0.1:0":            "needs --cert",
		"call inproc://nobody":                     "at least one part",
		"call udp://127.0.0.1:1 hi":                "the scheme must be",
		"call inproc://nobody hi --timeout 300ms":  "connection refused",
		"call inproc://nobody hi --ca missing.pem": "would not use the certificates",
		"shout": "unknown command",
	} {
		if err := run(t.Context(), io.Discard, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
