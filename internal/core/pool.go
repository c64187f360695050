package core

import "sync"

// A Task is work for a Pool.
type Task interface{ Run() }

// A Pool runs each task at once on a goroutine of its own, and reuses those that are idle.
// A new goroutine would grow its stack to encode JSON, which costs more than a whole command.
// The zero Pool is ready to use.
type Pool struct {
	mu     sync.Mutex
	idle   []chan Task // the last to finish goes first, while its stack is in the processor's cache
	closed bool
}

const maxIdle = 512

// Go runs a task. It never blocks, and still works after Close.
func (p *Pool) Go(task Task) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(task)
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- task
}

func (p *Pool) work(task Task) {
	for next := make(chan Task, 1); task != nil; task = <-next {
		if task.Run(); !p.rest(next) {
			return
		}
	}
}

func (p *Pool) rest(worker chan Task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle {
		return false
	}
	p.idle = append(p.idle, worker)
	return true
}

// Close ends the idle goroutines. The others end with their tasks.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		close(worker)
	}
	p.idle, p.closed = nil, true
}
