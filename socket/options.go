package socket

import (
	"cmp"
	"crypto/tls"
	"time"
	"uuid"
)

// Unlimited lifts a high-water mark, SendTimeout or HeartbeatTimeout.
const Unlimited = -1

const maxIDSize = 255

// Options configure a socket. The zero value is safe and suits most programs.
type Options struct {
	// ID is the routing id that peers know this socket by: up to 255 bytes. Empty means a random UUID's 16.
	ID string

	// TLS serves tls:// and wss:// endpoints, bound and dialled alike. For mutual TLS set Certificates,
	// RootCAs, ClientCAs and ClientAuth. An empty ServerName means the dialled host.
	TLS *tls.Config
	// VerifyPeer, if set, must accept the routing id that a peer claims, given its certificates, before
	// any record passes either way. A socket that has it refuses endpoints without TLS, and peers without a certificate.
	VerifyPeer func(id string, state tls.ConnectionState) error

	// Handover lets a Router's new peer take a routing id that is in use; the old peer stays as a standby.
	// Without it the new peer is refused, and gets in by redialling once the old one has gone.
	Handover bool
	// DropUnroutable turns off a Router's mandatory routing: a send to an unknown id is dropped, and succeeds.
	DropUnroutable bool
	// Probe sends each new peer a message of one empty part, so that a Router there learns of this socket.
	Probe bool

	// SendTimeout is the longest that a call waits for admission, if its context lasts. Zero means 1 s.
	SendTimeout time.Duration
	// RequestTimeout is how long an admitted request waits for its reply, unless it has its own limit. Zero means 5 s.
	RequestTimeout time.Duration
	// Linger is how long Close and Disconnect go on sending what is queued. Zero means 1 s; negative means not at all.
	Linger time.Duration
	// HandshakeTimeout bounds the setting up of a connection. Zero means 10 s.
	HandshakeTimeout time.Duration
	// HeartbeatTimeout is the silence after which a peer is taken for dead. Zero means 5 s.
	// It applies between two sockets of this package, if neither has it Unlimited.
	HeartbeatTimeout time.Duration
	// ReconnectInterval is the pause before a redial, to which as much again is added at random. Zero means 100 ms.
	ReconnectInterval time.Duration
	// MaxReconnectInterval, if set, makes the pause double after each failure, up to this.
	MaxReconnectInterval time.Duration

	// SendHighWater and ReceiveHighWater bound the queues of each peer. A part counts as its length plus 64 bytes,
	// and an empty queue takes one record of any size. Zero means 4,096,000.
	SendHighWater, ReceiveHighWater int
	// MaxRecordSize is the most bytes that a peer may send in one record. Zero means 64 MiB.
	MaxRecordSize int
	// MemoryLimit bounds the bytes that the socket holds for all its peers, departed ones included. A quarter each
	// goes to send queues, receive queues, records still arriving and unread completions. Zero means 512 MiB.
	MemoryLimit int
}

func (o Options) withDefaults() (Options, error) {
	o.ID = cmp.Or(o.ID, randomUUID())
	o.SendTimeout = cmp.Or(o.SendTimeout, time.Second)
	o.RequestTimeout = cmp.Or(o.RequestTimeout, 5*time.Second)
	o.Linger = cmp.Or(o.Linger, time.Second)
	o.HandshakeTimeout = cmp.Or(o.HandshakeTimeout, 10*time.Second)
	o.HeartbeatTimeout = cmp.Or(o.HeartbeatTimeout, 5*time.Second)
	o.ReconnectInterval = cmp.Or(o.ReconnectInterval, 100*time.Millisecond)
	o.SendHighWater = cmp.Or(o.SendHighWater, 4_096_000)
	o.ReceiveHighWater = cmp.Or(o.ReceiveHighWater, 4_096_000)
	o.MaxRecordSize = cmp.Or(o.MaxRecordSize, 64<<20)
	o.MemoryLimit = cmp.Or(o.MemoryLimit, 512<<20)

	switch {
	case o.RequestTimeout < 0 || o.HandshakeTimeout < 0 || o.ReconnectInterval < 0:
		return o, invalid("RequestTimeout, HandshakeTimeout and ReconnectInterval cannot be negative")
	case o.MaxReconnectInterval != 0 && o.MaxReconnectInterval < o.ReconnectInterval:
		return o, invalid("MaxReconnectInterval is under ReconnectInterval, %v", o.ReconnectInterval)
	case o.HeartbeatTimeout > 0 && o.HeartbeatTimeout < minHeartbeat:
		return o, invalid("HeartbeatTimeout is %v; the least is %v", o.HeartbeatTimeout, minHeartbeat)
	case o.MaxRecordSize < 0:
		return o, invalid("MaxRecordSize cannot be negative")
	case o.MemoryLimit < 1<<20:
		return o, invalid("MemoryLimit is %d bytes; the least is 1 MiB", o.MemoryLimit)
	case o.VerifyPeer != nil && o.TLS == nil:
		return o, invalid("VerifyPeer needs TLS")
	}
	return o, checkID(o.ID)
}

func checkID(id string) error {
	if id == "" || len(id) > maxIDSize {
		return invalid("a routing id has 1 to %d bytes, not %d", maxIDSize, len(id))
	}
	return nil
}

func randomUUID() string {
	id := uuid.NewV4()
	return string(id[:])
}
