package zmp

import (
	"bytes"
	"encoding/binary"
)

// The weight that a connection starts with, and the most that a peer may announce.
const (
	DefaultWeight = 100
	MaxWeight     = 10000
)

const flowVersion = 0x01

// A SignalName starts the body of a control frame that is sent after READY.
type SignalName string

// Ping and Replaced are sent only to peers that offered a heartbeat in their READY.
const (
	Weight    SignalName = "WEIGHT"
	FlowState SignalName = "FLOWSTATE"
	Ping      SignalName = "PING"
	Replaced  SignalName = "REPLACED"
)

// A Signal is a control frame that is sent after READY.
type Signal struct {
	Name   SignalName
	Weight int    // of a WEIGHT
	Paused bool   // of a FLOWSTATE
	Epoch  uint64 // of a FLOWSTATE
}

// Frame encodes the signal.
func (s Signal) Frame() []byte {
	body := []byte(s.Name)
	switch s.Name {
	case Weight:
		body = binary.BigEndian.AppendUint32(body, uint32(s.Weight))
	case FlowState:
		var state byte
		if s.Paused {
			state = 1
		}
		body = binary.BigEndian.AppendUint64(append(body, flowVersion, state), s.Epoch)
	}
	return controlFrame(body)
}

// ParseSignal decodes a control body. The zero Signal stands for one that is to be skipped:
// an unknown name, a malformed WEIGHT or FLOWSTATE, or a PING, which has done its job by arriving.
func ParseSignal(body []byte) (Signal, error) {
	switch {
	case len(body) == 0:
		return Signal{}, Errorf(Other, "a control frame is empty")
	case body[0] == typeReady:
		return Signal{}, Errorf(Other, "a second READY came")
	case body[0] == typeError:
		return Signal{}, parseError(body)
	case string(body) == string(Replaced):
		return Signal{Name: Replaced}, nil
	}
	if rest, ok := bytes.CutPrefix(body, []byte(Weight)); ok {
		if weight, ok := parseWeight(rest); ok {
			return Signal{Name: Weight, Weight: weight}, nil
		}
	}
	if rest, ok := bytes.CutPrefix(body, []byte(FlowState)); ok && len(rest) == 10 && rest[0] == flowVersion && rest[1] <= 1 {
		if epoch := binary.BigEndian.Uint64(rest[2:]); epoch != 0 {
			return Signal{Name: FlowState, Paused: rest[1] == 1, Epoch: epoch}, nil
		}
	}
	return Signal{}, nil
}

func parseWeight(b []byte) (weight int, ok bool) {
	if len(b) != 4 || binary.BigEndian.Uint32(b) > MaxWeight {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(b)), true
}
