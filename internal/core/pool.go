package core

import (
	"runtime"
	"slices"
	"sync"
)

// A Task is work for a Pool.
type Task interface{ Run() }

// A Pool runs tasks on goroutines that it reuses: a new one would grow its stack to encode JSON,
// which costs more than a whole command. A worker runs quick tasks one after another, but has
// always called another before it begins one, so a slow task holds up none.
// The zero Pool is ready to use.
type Pool struct {
	mu     sync.Mutex
	queue  []Task
	taken  int            // from the front of the queue
	called bool           // a worker is on its way to the queue
	idle   []chan summons // the last to finish goes first, while its stack is in the processor's cache
	closed bool
}

// A summons says why a worker is wanted.
type summons uint8

const (
	toEnd summons = iota
	toBegin
	toHelp
)

const maxIdle = 512

// Go runs a task. It never blocks, and still works after Close.
func (p *Pool) Go(task Task) {
	p.mu.Lock()
	p.queue = append(p.queue, task)
	p.unlockAndCall(toBegin)
}

// unlockAndCall sees to it that a worker is on its way, if a task is waiting.
func (p *Pool) unlockAndCall(why summons) {
	if p.called || len(p.queue) == 0 {
		p.mu.Unlock()
		return
	}
	p.called = true
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(why)
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- why
}

func (p *Pool) work(why summons) {
	for calls := make(chan summons, 1); why != toEnd; why = <-calls {
		if why == toBegin {
			runtime.Gosched() // goroutines that are ready to run may add their tasks
		}
		p.mu.Lock()
		for p.called = false; len(p.queue) > 0; p.mu.Lock() {
			task := p.take()
			p.unlockAndCall(toHelp)
			task.Run()
		}
		if p.closed || len(p.idle) == maxIdle {
			p.mu.Unlock()
			return
		}
		p.idle = append(p.idle, calls)
		p.mu.Unlock()
	}
}

func (p *Pool) take() Task {
	task := p.queue[p.taken]
	if p.taken++; 2*p.taken >= len(p.queue) {
		p.queue, p.taken = slices.Delete(p.queue, 0, p.taken), 0
	}
	return task
}

// Close ends the idle goroutines. The others end with their tasks.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		worker <- toEnd
	}
	p.idle, p.closed = nil, true
}
