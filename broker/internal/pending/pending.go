// Package pending sees to it that a driver reports each publish exactly once.
package pending

import (
	"sync"

	"github.com/baton-go/baton/broker/driver"
)

// A Set holds publishes that await their results, by whatever the client library calls them.
// The zero Set is ready for use.
type Set[K comparable] struct {
	mu      sync.Mutex
	waiting map[K]*driver.Publication
	cause   error
}

// Add returns false, and reports the publish as refused, if the set has been abandoned.
func (s *Set[K]) Add(key K, p *driver.Publication) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		p.Report(driver.Refused(s.cause))
		return false
	}
	if s.waiting == nil {
		s.waiting = map[K]*driver.Publication{}
	}
	s.waiting[key] = p
	return true
}

// Take returns a publish for the caller to report, or nil if it has been reported.
func (s *Set[K]) Take(key K) *driver.Publication {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.waiting[key]
	delete(s.waiting, key)
	return p
}

// Report reports a result, unless that publish has one.
func (s *Set[K]) Report(key K, result error) {
	if p := s.Take(key); p != nil {
		p.Report(result)
	}
}

// Expire reports the overdue publishes as unknown.
func (s *Set[K]) Expire(overdue func(K) bool, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, p := range s.waiting {
		if overdue(key) {
			delete(s.waiting, key)
			p.Report(cause)
		}
	}
}

// Abandon reports all that is waiting as unknown.
func (s *Set[K]) Abandon(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.waiting {
		p.Report(cause)
	}
	s.waiting, s.cause = nil, cause
}
