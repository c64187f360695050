package socket

// Loan reports whether a connection has no reader of its own, and whether a Call is reading it.
func (s *Socket) Loan() (lent, borrowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loan.conn != nil, s.loan.borrower.Load() != 0
}
