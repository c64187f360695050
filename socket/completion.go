package socket

import "context"

// maxSlots bounds a socket's requests, wait tokens and unread completions, taken together.
const maxSlots = 65536

// A callback is a completion that is due to its Done, which must run without the lock.
type callback struct {
	done       func(Completion)
	completion Completion
}

// complete queues a completion or, if it has a done, appends it to due.
func (s *Socket) complete(due []callback, done func(Completion), c Completion) []callback {
	if done != nil {
		s.slots--
		return append(due, callback{done, c})
	}
	s.memory.completed.used += c.Reply.lease.Footprint()
	if c.Writable {
		s.unreadWritable++
	}
	if s.completions.push(c); s.completions.len == 1 {
		s.completed.raise()
		s.notifyPollers()
	}
	return due
}

func run(due []callback) {
	for i := range due {
		due[i].done(due[i].completion)
	}
	clear(due)
}

func runLater(due []callback) {
	if len(due) > 0 {
		go run(due)
	}
}

// NextCompletion waits for the next outcome of a wait token, or of a request that has no Done.
// They come in the order in which they were decided.
func (s *Socket) NextCompletion(ctx context.Context) (Completion, error) {
	return receive(ctx, s, s.completed, (*Socket).TryNextCompletion)
}

// TryNextCompletion is NextCompletion without the wait: it returns ErrNoData.
func (s *Socket) TryNextCompletion() (Completion, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return Completion{}, errClosed
	case s.completions.len == 0:
		return Completion{}, errNoData
	}
	c := s.completions.pop()
	s.slots--
	s.memory.completed.release(c.Reply.lease.Footprint())
	if c.Writable {
		s.unreadWritable--
	}
	if s.completions.len > 0 {
		s.completed.raise()
	}
	return c, nil
}

// receive repeats try, on each signal, until it has something to say.
func receive[T any](ctx context.Context, s *Socket, ready signal, try func(*Socket) (T, error)) (T, error) {
	for {
		if value, err := try(s); err != errNoData { //nolint:errorlint // the very value, on a hot path
			return value, err
		}
		select {
		case <-ready:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return *new(T), interrupted(ctx, errNoData)
		}
	}
}
