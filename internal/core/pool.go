package core

import (
	"runtime"
	"sync/atomic"
)

// A Task is work for a Pool.
type Task interface{ Run() }

// A Pool runs each task at once on a goroutine of its own, and reuses those that are idle.
// A new goroutine would grow its stack to encode JSON, which costs more than a whole command.
type Pool struct {
	tasks  chan Task
	idle   atomic.Int32
	closed atomic.Bool
}

const maxIdle = 512

// NewPool returns a pool with no goroutines yet.
func NewPool() *Pool { return &Pool{tasks: make(chan Task)} }

// Go runs a task. It never blocks, and still works after Close.
func (p *Pool) Go(task Task) {
	select {
	case p.tasks <- task:
	default:
		go p.work(task)
	}
}

func (p *Pool) work(task Task) {
	for task != nil {
		task.Run()
		if task = nil; p.idle.Add(1) <= maxIdle && !p.closed.Load() {
			task = <-p.tasks
		}
		p.idle.Add(-1)
	}
}

// Close ends the idle goroutines. The others end with their tasks.
func (p *Pool) Close() {
	p.closed.Store(true)
	for p.idle.Load() > 0 {
		select {
		case p.tasks <- nil:
		default:
			runtime.Gosched()
		}
	}
}
