// Package logonce keeps a lasting state to one log line.
package logonce

import (
	"log/slog"
	"sync"
)

// States remembers what was last logged about each topic. The zero value is ready for use.
type States struct{ last sync.Map }

// Changed records a topic's state, and reports whether it differs from the last. A topic starts as "".
func (s *States) Changed(topic, state string) bool {
	if state == "" {
		_, had := s.last.LoadAndDelete(topic)
		return had
	}
	last, _ := s.last.Swap(topic, state)
	return last != state
}

// Began records whether a condition holds, and reports whether it has just begun to.
func (s *States) Began(topic string, holds bool) bool {
	if !holds {
		s.Changed(topic, "")
		return false
	}
	return s.Changed(topic, "holds")
}

// Report logs failure when err is a new error, and recovery when it has become nil.
func (s *States) Report(log *slog.Logger, err error, failure, recovery string) {
	switch {
	case err != nil && s.Changed(failure, err.Error()):
		log.Error(failure, "err", err)
	case err == nil && s.Changed(failure, ""):
		log.Info(recovery)
	}
}

// Empty reports whether every topic's state is "".
func (s *States) Empty() bool {
	for range s.last.Range {
		return false
	}
	return true
}
