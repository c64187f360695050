// Package provider stands in for a payment provider: a small HTTP server, and its client.
package provider

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// The methods that do not simply succeed.
const (
	Declined = "declined"
	Slow     = "slow" // takes [Server.Delay]
)

// A Charge takes money from a customer.
type Charge struct {
	Method string `json:"method"`
	Amount int64  `json:"amount"`
}

// A Server keeps its charges in memory. A charge's id is its idempotency key, so a repeat takes nothing.
type Server struct {
	Delay time.Duration

	mu       sync.Mutex
	amounts  map[string]int64
	refunded map[string]bool
}

// Handler serves PUT and DELETE on /charges/{id}.
func (s *Server) Handler() http.Handler {
	s.amounts, s.refunded = map[string]int64{}, map[string]bool{}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /charges/{id}", s.charge)
	mux.HandleFunc("DELETE /charges/{id}", s.refund)
	return mux
}

func (s *Server) charge(w http.ResponseWriter, r *http.Request) {
	var c Charge
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch c.Method {
	case Declined:
		w.WriteHeader(http.StatusPaymentRequired)
		return
	case Slow:
		time.Sleep(s.Delay)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.amounts[r.PathValue("id")] = c.Amount
}

func (s *Server) refund(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refunded[r.PathValue("id")] = true
}

// Totals returns the cents that were charged and kept, and those that were refunded.
func (s *Server) Totals() (kept, refunded int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, amount := range s.amounts {
		if s.refunded[id] {
			refunded += amount
		} else {
			kept += amount
		}
	}
	return kept, refunded
}
