package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

func execute(w http.ResponseWriter, r *http.Request, caller baton.Caller, command baton.Command) {
	c, err := callOf(r)
	if err == nil {
		command.Body, err = bodyOf(w, r)
	}
	switch {
	case err != nil:
		web.Refuse(w, err)
	case c.stream:
		stream(w, caller.Stream(r.Context(), command, core.Option(c.Call)))
	default:
		result, _ := caller.Execute(r.Context(), command, core.Option(c.Call))
		answer(w, &result)
	}
}

func follow(w http.ResponseWriter, r *http.Request, caller baton.Caller, ref baton.Ref, requestID string) {
	c, err := callOf(r)
	w.Header()["Cache-Control"] = noStore
	switch {
	case err != nil:
		web.Refuse(w, err)
	case c.stream:
		stream(w, caller.FollowStream(r.Context(), ref, requestID, core.Option(c.Call)))
	default:
		result, _ := caller.Follow(r.Context(), ref, requestID, core.Option(c.Call))
		answer(w, &result)
	}
}

var errTooLarge = baton.ErrTooLarge.Withf("the body is longer than the limit of %d bytes", baton.MaxBody)

func bodyOf(w http.ResponseWriter, r *http.Request) (body []byte, refusal *baton.Error) {
	const trustedLength = 16 << 10 // a longer body gets its memory only as it arrives
	var err error
	switch length := r.ContentLength; {
	case length > baton.MaxBody:
		return nil, errTooLarge
	case length > 0 && length <= trustedLength:
		body = make([]byte, length)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, baton.MaxBody))
	}
	if err == nil {
		return body, nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, baton.ErrCanceled.Withf("the body did not arrive in time, so nothing ran")
	}
	return nil, baton.ErrMalformedRequest.Withf("the body was cut short")
}

// answer writes a wait's last result.
func answer(w http.ResponseWriter, result *baton.Result) {
	switch {
	case result.Error != nil:
		p := web.ProblemOf(result.Error)
		p.Result = result
		p.Write(w)
	case result.Hop.Stage == baton.Accepted || result.Err() != nil:
		web.WriteJSON(w, http.StatusAccepted, result)
	default:
		web.WriteJSON(w, http.StatusOK, result)
	}
}

// stream writes each result as a server-sent event, then a comment that marks the stream whole.
func stream(w http.ResponseWriter, results iter.Seq2[baton.Result, error]) {
	var event bytes.Buffer
	index := 0
	for result := range results { //nolint:errcheck // the result carries its error
		if index == 0 && turnedAway(&result) {
			answer(w, &result)
			return
		}
		if index == 0 {
			w.Header().Set("Content-Type", eventStream)
			w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the hops back
			w.Header()["Cache-Control"] = noStore
		}
		event.Reset()
		fmt.Fprintf(&event, "id: %d\nevent: %s\ndata: ", index, result.Hop.Stage)
		if codec.Write(&event, &result) != nil {
			return
		}
		event.WriteString("\n\n")
		web.LimitWrite(w)
		_, err := w.Write(event.Bytes())
		if err = cmp.Or(err, web.Flush(w)); err != nil && !errors.Is(err, http.ErrNotSupported) {
			return
		}
		index++
	}
	web.LimitWrite(w)
	_, _ = io.WriteString(w, ": end\n\n")
}

// turnedAway reports whether a command was not admitted, which a status code should say.
func turnedAway(r *baton.Result) bool {
	return r.Error != nil && (r.Hop.Stage == baton.Accepted || r.Error.Is(baton.ErrBusy) || r.Error.Is(baton.ErrClosing))
}
