package pulsar

import (
	"maps"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/baton-go/baton/broker/driver"
)

func TestAReusedMessageKeepsNothingOfTheLast(t *testing.T) {
	var m pulsar.ProducerMessage
	encode(&m, &driver.Publication{Message: driver.Message{ID: "1", Key: "k", Headers: map[string]string{"tenant": "a"}, Body: []byte("x")}})
	encode(&m, &driver.Publication{Message: driver.Message{ID: "2"}})
	if m.Key != "" || m.Payload != nil || !maps.Equal(m.Properties, map[string]string{driver.IDHeader: "2"}) {
		t.Errorf("it is %+v", m)
	}
}
