package zmp

import (
	"encoding/binary"
	"io"
	"math"
	"time"
)

// The first byte of a handshake frame's body.
const (
	typeHello = 0x01
	typeReady = 0x04
	typeError = 0x05
)

// A SocketType is the kind of socket at one end of a connection.
type SocketType uint8

// The two types that this package speaks for.
const (
	Dealer SocketType = 5
	Router SocketType = 6
)

func (t SocketType) String() string {
	if t == Router {
		return "ROUTER"
	}
	return "DEALER"
}

// LaneCount is the number of connections between sockets of two types.
func LaneCount(a, b SocketType) int {
	if a == Router && b == Router {
		return 2
	}
	return 1
}

// A Hello opens a connection.
type Hello struct {
	Type SocketType
	ID   string
}

// Frame encodes the HELLO.
func (h Hello) Frame() []byte {
	return controlFrame(append([]byte{typeHello, byte(h.Type), byte(len(h.ID))}, h.ID...))
}

// ReadHello blocks for the first frame of a connection.
func (r *Reader) ReadHello(src io.Reader) (Hello, error) {
	body, err := r.readControl(src, checkHelloHeader)
	switch {
	case err != nil:
		return Hello{}, err
	case body[0] == typeError:
		return Hello{}, parseError(body)
	case body[0] != typeHello:
		return Hello{}, Errorf(Other, "the first frame is not a HELLO")
	case SocketType(body[1]) != Dealer && SocketType(body[1]) != Router:
		return Hello{}, Errorf(BadSocketType, "socket type mismatch")
	case int(body[2]) != len(body)-3:
		return Hello{}, Errorf(Other, "the HELLO's routing id has the wrong length")
	}
	return Hello{SocketType(body[1]), string(body[3:])}, nil
}

func checkHelloHeader(header []byte) error {
	if size := binary.BigEndian.Uint32(header[4:]); size < 3 {
		return Errorf(Other, "the first frame is too short for a HELLO")
	} else if size > 3+255 {
		return Errorf(TooLarge, "the first bytes are no HELLO: the two sides may differ in scheme")
	}
	if err := checkPrefix(header); err != nil {
		return err
	}
	if header[2] != flagControl || Kind(header[3]) != Data {
		return Errorf(BadFlags, "the first frame is not a control frame")
	}
	return nil
}

// The properties of a READY. Those that start with "Baton-" are extensions, which other peers ignore.
const (
	propertyType      = "Socket-Type"
	propertyID        = "Routing-Id"
	propertyMaxRecord = "Zlink-Max-Message-Size"
	propertyLaneCount = "Zlink-Lane-Count"
	propertyLane      = "Zlink-Lane"
	propertyHeartbeat = "Baton-Heartbeat"
	propertyWeight    = "Baton-Weight"
)

// A Ready completes the handshake.
type Ready struct {
	Hello
	MaxRecord       uint64 // the sender's inbound limit, or zero
	LaneCount, Lane int
	Heartbeat       time.Duration // the silence that the sender takes for death, or zero
	Weight          int           // known at once, where a WEIGHT frame would come a moment late
}

// Frame encodes the READY.
func (r Ready) Frame() []byte {
	body := []byte{typeReady}
	add := func(name string, value []byte) {
		body = append(append(body, byte(len(name))), name...)
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(value))), value...)
	}
	add(propertyType, []byte(r.Type.String()))
	add(propertyID, []byte(r.ID))
	add(propertyMaxRecord, binary.BigEndian.AppendUint64(nil, r.MaxRecord))
	add(propertyLaneCount, []byte{byte(r.LaneCount)})
	add(propertyLane, []byte{byte(r.Lane)})
	if r.Heartbeat > 0 {
		add(propertyHeartbeat, binary.BigEndian.AppendUint32(nil, uint32(min(r.Heartbeat.Milliseconds(), math.MaxUint32))))
	}
	if r.Weight != DefaultWeight {
		add(propertyWeight, binary.BigEndian.AppendUint32(nil, uint32(r.Weight)))
	}
	return controlFrame(body)
}

// ReadReady blocks for the READY of a peer that sent hello, and checks that the two agree.
func (r *Reader) ReadReady(src io.Reader, hello Hello, laneCount int) (Ready, error) {
	body, err := r.readControl(src, checkReadyHeader)
	switch {
	case err != nil:
		return Ready{}, err
	case len(body) > 0 && body[0] == typeError:
		return Ready{}, parseError(body)
	case len(body) == 0 || body[0] != typeReady:
		return Ready{}, Errorf(Other, "a control frame came before READY")
	}
	properties, err := parseProperties(body[1:])
	if err != nil {
		return Ready{}, err
	}
	id, hasID := properties[propertyID]
	maxRecord, hasMax := properties[propertyMaxRecord]
	count, lane := properties[propertyLaneCount], properties[propertyLane]
	var bad string
	switch {
	case string(properties[propertyType]) != hello.Type.String():
		bad = propertyType
	case !hasID || string(id) != hello.ID:
		bad = propertyID
	case hasMax && len(maxRecord) != 8:
		bad = propertyMaxRecord
	case len(count) != 1 || int(count[0]) != laneCount:
		bad = propertyLaneCount
	case len(lane) != 1 || int(lane[0]) >= laneCount:
		bad = propertyLane
	}
	if bad != "" {
		return Ready{}, Errorf(Other, "the READY property %s is missing or wrong", bad)
	}

	ready := Ready{Hello: hello, LaneCount: laneCount, Lane: int(lane[0]), Weight: DefaultWeight}
	if hasMax {
		ready.MaxRecord = binary.BigEndian.Uint64(maxRecord)
	}
	if millis := properties[propertyHeartbeat]; len(millis) == 4 {
		ready.Heartbeat = time.Duration(binary.BigEndian.Uint32(millis)) * time.Millisecond
	}
	if weight, ok := parseWeight(properties[propertyWeight]); ok {
		ready.Weight = weight
	}
	return ready, nil
}

func checkReadyHeader(header []byte) error {
	if err := checkPrefix(header); err != nil {
		return err
	}
	if header[2]&flagControl == 0 {
		return Errorf(Other, "a record came before READY")
	}
	return nil
}

func parseProperties(b []byte) (map[string][]byte, error) {
	properties := map[string][]byte{}
	for len(b) > 0 {
		nameEnd := 1 + int(b[0])
		valueStart := nameEnd + 4
		if len(b) < valueStart || uint32(len(b)-valueStart) < binary.BigEndian.Uint32(b[nameEnd:]) {
			return nil, Errorf(Other, "a READY property is cut short")
		}
		valueEnd := valueStart + int(binary.BigEndian.Uint32(b[nameEnd:]))
		properties[string(b[1:nameEnd])] = b[valueStart:valueEnd]
		b = b[valueEnd:]
	}
	return properties, nil
}
