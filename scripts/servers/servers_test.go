//go:build unix

package servers_test

import (
	"bufio"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/baton-go/baton/scripts/servers"
)

func greets(t *testing.T, rawURL string) bool {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", u.Host)
	if err != nil {
		return false
	}
	defer conn.Close()
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.HasPrefix(line, "INFO")
}

func TestASharedServerStartsOnce(t *testing.T) {
	first, second := servers.URL(t, "nats"), servers.URL(t, "nats")
	if first != second || !greets(t, first) {
		t.Fatalf("got %s, then %s; want one server that answers", first, second)
	}
}

func TestAGivenURLWins(t *testing.T) {
	t.Setenv("BATON_TEST_KAFKA_URL", "kafka://given")
	if got := servers.URL(t, "kafka"); got != "kafka://given" {
		t.Fatalf("got %s", got)
	}
}

func TestAKilledServerComesBackOnItsPort(t *testing.T) {
	server := servers.Own(t, "nats")
	before := server.URL
	server.Kill()
	if greets(t, before) {
		t.Fatal("it answers after Kill")
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if server.URL != before || !greets(t, before) {
		t.Fatalf("it moved from %s to %s, or does not answer", before, server.URL)
	}
}
