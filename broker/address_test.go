package broker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestURLsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		" NATS://a\r\n":                     "nats://a:4222 : map[]",
		"nats://u:p%2F@a:1, b,[::1]:3/path": "nats://a:1,b:4222,[::1]:3/path u:p/ map[]",
		"nats://u:p@ss@a?Ack_Wait=3s":       "nats://a:4222 u:p@ss map[ack_wait:3s]",
		"nats+tls://a?ca=/me@work/ca.pem":   "nats+tls://a:4222 : map[ca:/me@work/ca.pem]",
		"embedded:./my%20data":              "embedded://./my data : map[]",
		"embedded:///var/data":              "embedded:///var/data : map[]",
	} {
		a, err := parseAddress(text)
		if got := fmt.Sprint(a, " ", a.credentials.Username, ":", a.credentials.Secret, " ", a.options); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadURLsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "must look like",
		"localhost:4222":                           "must start with",
		"u:hunter2@localhost":                      "must start with",
		"nats://":                                  "must look like",
		"nats://u:hunter2@a:port":                  "must look like",
		"nats://u:1/hunter2@a":                     "percent-encoded",
		"nats://u:1?hunter2@a":                     "percent-encoded",
		"nats://u:1?hunter2=@a":                    "percent-encoded",
		"nats://u:1#hunter2@a":                     "percent-encoded",
		"nats://u:%hunter2@a":                      "percent-encoded",
		"pulsar://u:hunter2@a":                     "baton/broker/pulsar",
		"nats://u:hunter2@a?password=hunter2":      `no option "password"`,
		"nats://u:hunter2@a?ca=x":                  "is not encrypted",
		"nats://u:hunter2@a?replicas=1&Replicas=2": "twice",
	} {
		_, err := parseAddress(text)
		if expectError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: the password is in %q", text, err)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("nats://u:p@a:1,b/path?replicas=3")
	f.Add("embedded:./data")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseAddress(text)
		if err == nil && a.driver.Port != "" && (len(a.hosts) == 0 || strings.Contains(strings.Join(a.hosts, ""), "@")) {
			t.Errorf("%q has the hosts %q", text, a.hosts)
		}
	})
}

func TestCredentialsFilesAreReadAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		text, user string
		want       Credentials
	}{
		{"\ufeff\r\nann: se:cret \r\n\r\n", "", Credentials{Username: "ann", Secret: "se:cret"}},
		{"se:cret\n", "ann", Credentials{Username: "ann", Secret: "se:cret"}},
		{"a.b.c\n", "", Credentials{Secret: "a.b.c"}},
		{"\n", "", Credentials{}},
		{"ann\nhunter2\n", "", Credentials{}},
		{"\xff\xfea\x00", "", Credentials{}},
	} {
		path := filepath.Join(t.TempDir(), "secret")
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		got, err := readCredentials(path, c.user)
		if got != c.want || (err != nil) != (c.want == Credentials{}) {
			t.Errorf("%q: got %s and %q, %v", c.text, got.Username, got.Secret, err)
		}
	}
}

func TestCredentialsDoNotPrintTheirSecret(t *testing.T) {
	c := Credentials{Username: "ann", Secret: "hunter2"}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %s", c, c, &c, c)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "credentials", c)
	if strings.Contains(out.String(), "hunter2") {
		t.Error(out.String())
	}
}
