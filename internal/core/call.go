package core

import "time"

// A Call is what a caller chose for one command or one Follow.
type Call struct {
	Wait            string
	Timeout         time.Duration
	RequestID       string
	Expect          bool
	ExpectedVersion uint64
	Trace           string
}

// A CallOption sets part of a Call. The zero value sets nothing.
type CallOption struct{ part Call }

// Option makes a CallOption of the fields that are set in part.
func Option(part Call) CallOption { return CallOption{part} }

// Resolve joins options. Of two that set the same thing, the later wins.
func Resolve(options []CallOption) Call {
	var call Call
	for i := range options {
		part := &options[i].part
		if part.Wait != "" {
			call.Wait = part.Wait
		}
		if part.Timeout != 0 {
			call.Timeout = part.Timeout
		}
		if part.RequestID != "" {
			call.RequestID = part.RequestID
		}
		if part.Expect {
			call.Expect, call.ExpectedVersion = true, part.ExpectedVersion
		}
		if part.Trace != "" {
			call.Trace = part.Trace
		}
	}
	return call
}
