package rabbitmq

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/broker/internal/testserver"
)

func TestDriver(t *testing.T) { drivertest.Run(t, harness) }

func harness(t *testing.T) drivertest.Harness {
	server, h := testserver.Start(t, "rabbitmq")
	if server == nil {
		return h
	}
	api := server.File("admin-url")
	h.Proxy = testserver.Proxy(h.URL)
	h.Issue = func(t *testing.T) broker.Credentials {
		c := broker.Credentials{Username: rand.Text(), Secret: rand.Text()}
		testserver.Admin(t, "", http.MethodPut, api+"/users/"+c.Username, fmt.Sprintf(`{"password": %q, "tags": ""}`, c.Secret))
		testserver.Admin(t, "", http.MethodPut, api+"/permissions/%2F/"+c.Username, `{"configure": ".*", "write": ".*", "read": ".*"}`)
		return c
	}
	h.Revoke = func(t *testing.T, c broker.Credentials) {
		testserver.Admin(t, "", http.MethodDelete, api+"/users/"+c.Username, "")
	}
	h.Unroute = func(t *testing.T, topic, group string) {
		testserver.Admin(t, "", http.MethodDelete, api+"/queues/%2F/"+queueName(topic, group, 0), "")
	}
	h.Cancel = h.Unroute
	h.Block = func(t *testing.T) func() {
		setWatermark := func(fraction string) {
			if output, err := exec.Command(filepath.Join(server.Dir, "ctl"), "set_vm_memory_high_watermark", fraction).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
		setWatermark("0")
		return func() { setWatermark("0.6") }
	}
	return h
}
