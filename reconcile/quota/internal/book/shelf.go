// Package book connects the ledger protocol to an API server.
package book

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	// maxCalls bounds the ledger requests under way, which a thousand quotas could otherwise start at once.
	maxCalls = 32
	// retireWithin bounds the time that giving back grants adds to a shutdown.
	retireWithin = 2 * time.Second
	sweepEvery   = time.Minute
)

// Writes counts a replica's writes to ledgers, by outcome.
type Writes struct{ Succeeded, Conflicted, Failed uint64 }

// Shelf holds a replica's Book for each ledger of one cluster.
type Shelf struct {
	home    *kube.Endpoint
	replica string
	calls   chan struct{}
	synced  chan struct{}
	// ctx outlasts Run's, so that grants can be given back.
	ctx  context.Context
	stop context.CancelFunc

	succeeded, conflicted, failed atomic.Uint64

	mu     sync.RWMutex
	books  map[kube.Key]*Book
	opened int
}

// NewShelf returns a Shelf, which has to be run.
func NewShelf(home *kube.Endpoint) *Shelf {
	ctx, stop := context.WithCancel(context.Background())
	return &Shelf{
		home: home, replica: strings.ToLower(rand.Text()[:12]), calls: make(chan struct{}, maxCalls),
		synced: make(chan struct{}), ctx: ctx, stop: stop, books: map[kube.Key]*Book{},
	}
}

// Synced is closed once the ledgers have been listed.
func (s *Shelf) Synced() <-chan struct{} { return s.synced }

// Writes returns the counts so far.
func (s *Shelf) Writes() Writes {
	return Writes{s.succeeded.Load(), s.conflicted.Load(), s.failed.Load()}
}

// Book returns the book of a ledger, which need not exist.
func (s *Shelf) Book(key kube.Key) *Book {
	s.mu.RLock()
	b := s.books[key]
	if b != nil {
		b.wanted.Store(true)
	}
	s.mu.RUnlock()
	if b != nil {
		return b
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.books[key] == nil {
		s.opened++
		s.books[key] = &Book{shelf: s, key: key, clerk: ledger.NewClerk(fmt.Sprintf("%s-%d", s.replica, s.opened))}
	}
	s.books[key].wanted.Store(true)
	return s.books[key]
}

// Books returns every book.
func (s *Shelf) Books() []*Book {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.books))
}

// Run follows the ledgers until ctx ends, and then gives back this replica's grants.
func (s *Shelf) Run(ctx context.Context) {
	defer s.stop()
	following := s.home.Follow(ctx, spec.Ledgers.APIVersion(), spec.Ledgers.Kind, kube.Want{Content: true}, s.follower())
	for kube.Sleep(ctx, sweepEvery) {
		s.sweep()
	}
	following.Close()

	books := s.Books()
	for _, b := range books {
		b.with(func(now time.Time) { b.clerk.Retire(now) })
	}
	for end := time.Now().Add(retireWithin); slices.ContainsFunc(books, (*Book).busy) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Shelf) follower() func(kube.Event) {
	trouble := catalog.Trouble{Log: s.home.Log, Resource: spec.Ledgers}
	markSynced := sync.OnceFunc(func() { close(s.synced) })
	var listed map[kube.Key]bool
	return func(event kube.Event) {
		trouble.Note(event)
		switch event.Type {
		case kube.Listing:
			listed = map[kube.Key]bool{}
		case kube.Changed, kube.Deleted:
			if listed != nil {
				listed[event.Object.Key] = true
			}
			s.Book(event.Object.Key).observe(event.Object, event.Type == kube.Deleted)
		case kube.Synced:
			for _, b := range s.Books() {
				if !listed[b.key] {
					b.with(func(now time.Time) { b.clerk.Observe(nil, ledger.ParseVersion(event.ResourceVersion), now) })
				}
			}
			listed = nil
			markSynced()
		}
	}
}

// sweep forgets the books of ledgers that are gone, once nobody has asked for them in a while.
func (s *Shelf) sweep() {
	var unused []*Book
	for _, b := range s.Books() {
		if !b.wanted.Swap(false) && b.unused() {
			unused = append(unused, b)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range unused {
		if !b.wanted.Load() {
			delete(s.books, b.key)
		}
	}
}
