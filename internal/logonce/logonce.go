// Package logonce keeps a lasting state to one log line.
package logonce

import (
	"log/slog"
	"sync"
	"time"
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

const (
	burstLines  = 10
	burstWindow = time.Minute
)

// Bursts keeps a fault that many objects share to ten lines a minute and a summary. The zero value is ready for use.
type Bursts struct {
	mu   sync.Mutex
	open map[string]*burst
}

type burst struct {
	lines     int
	summarise func(more int)
}

// Admit reports whether a line on a topic may be logged. If some may not, summarise gets their number when the minute ends.
func (b *Bursts) Admit(topic string, summarise func(more int)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		b.open = map[string]*burst{}
	}
	if b.open[topic] == nil {
		b.open[topic] = &burst{summarise: summarise}
		time.AfterFunc(burstWindow, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.end(topic)
		})
	}
	b.open[topic].lines++
	return b.open[topic].lines <= burstLines
}

func (b *Bursts) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for topic := range b.open {
		b.end(topic)
	}
}

func (b *Bursts) end(topic string) {
	if ended := b.open[topic]; ended != nil && ended.lines > burstLines {
		ended.summarise(ended.lines - burstLines)
	}
	delete(b.open, topic)
}
