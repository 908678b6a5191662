package kubetest

// Withdraw empties discovery until restore is called. The objects stay. No request may be under way.
func (s *Server) Withdraw() (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resources := s.resources
	s.resources = nil
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.resources = resources
	}
}
