package lease

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
)

// server holds one Lease with an API server's compare-and-swap.
type server struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	// full refuses every write, as etcd's NOSPACE alarm does.
	full atomic.Bool
}

func (s *server) delete() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease = nil
}

type fault int32

const (
	healthy fault = iota
	refuses
	hangs
	losesReplies
	slowReplies
	faults
)

// replica is an elector, and its faulty link to the server.
type replica struct {
	*Elector
	server  *server
	fault   atomic.Int32
	working atomic.Bool
	interim atomic.Bool
	terms   atomic.Int32
	stop    func()
}

func (r *replica) call(ctx context.Context, do func() error) (lease coordinationv1.Lease, err error) {
	fault := fault(r.fault.Load())
	switch fault {
	case refuses:
		return lease, errors.New("connection refused")
	case hangs:
		<-ctx.Done()
		return lease, ctx.Err()
	}
	r.server.mu.Lock()
	if err = do(); err == nil {
		lease = *r.server.lease.DeepCopy()
	}
	r.server.mu.Unlock()
	if fault == losesReplies || fault == slowReplies && !kube.Sleep(ctx, 2*time.Second) {
		return coordinationv1.Lease{}, errors.New("connection reset")
	}
	return lease, err
}

func (r *replica) get(ctx context.Context, key kube.Key) (coordinationv1.Lease, error) {
	return r.call(ctx, func() error {
		if r.server.lease == nil {
			return apierrors.NewNotFound(coordinationv1.Resource("leases"), key.Name)
		}
		return nil
	})
}

func (r *replica) put(ctx context.Context, key kube.Key, lease coordinationv1.Lease) (coordinationv1.Lease, error) {
	return r.call(ctx, func() error {
		resource, stored := coordinationv1.Resource("leases"), r.server.lease
		switch {
		case stored == nil && lease.ResourceVersion != "":
			return apierrors.NewNotFound(resource, key.Name)
		case stored != nil && lease.ResourceVersion == "":
			return apierrors.NewAlreadyExists(resource, key.Name)
		case stored != nil && lease.ResourceVersion != stored.ResourceVersion:
			return apierrors.NewConflict(resource, key.Name, errors.New("stale"))
		case r.server.full.Load():
			return apierrors.NewInternalError(errors.New("etcdserver: mvcc: database space exceeded"))
		}
		r.server.version++
		r.server.lease = lease.DeepCopy()
		r.server.lease.ResourceVersion = strconv.Itoa(r.server.version)
		return nil
	})
}

func (r *replica) leading() bool { return r.term.Load().remaining() > 0 }

// start runs a replica whose work takes windDown to stop.
func start(t *testing.T, s *server, windDown time.Duration) *replica {
	r := &replica{server: s}
	r.Elector = newElector(r, kube.Key{Namespace: "ns", Name: "tidemark"}, slog.New(slog.DiscardHandler))
	r.Interim = func(ctx context.Context) {
		r.interim.Store(true)
		<-ctx.Done()
		r.interim.Store(false)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Run(ctx, func(ctx context.Context) {
			r.terms.Add(1)
			r.working.Store(true)
			<-ctx.Done()
			time.Sleep(windDown)
			r.working.Store(false)
		})
	}()
	r.stop = func() { cancel(); <-done }
	t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

func TestWorkStopsBeforeTheLeaseIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := start(t, s, 3*time.Second), start(t, s, 0)
		time.Sleep(time.Minute)
		if !first.leading() || second.leading() {
			t.Fatal("the first replica should lead, alone")
		}
		began := time.Now()
		go first.stop()
		for !second.working.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if took := time.Since(began); first.working.Load() || took > 3*time.Second+2*pollInterval {
			t.Errorf("handed over after %s; old work still running: %t", took, first.working.Load())
		}
	})
}

func TestALeaderThatIsCutOffIsFencedThenStandsBy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := start(t, s, 0), start(t, s, 0)
		first.fault.Store(int32(hangs))
		request, cancel, err := first.Fence(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer cancel()
		<-request.Done()
		fencedAt := time.Now()
		if _, _, err := first.Fence(t.Context()); !errors.Is(err, ErrNotLeader) {
			t.Errorf("Fence after the term = %v", err)
		}
		for !second.leading() {
			time.Sleep(10 * time.Millisecond)
		}
		if gap := time.Since(fencedAt); gap < 5*time.Second || gap > 7*time.Second {
			t.Errorf("the successor began %s after the fence closed, want 5s to 7s", gap)
		}

		first.fault.Store(int32(healthy))
		time.Sleep(time.Minute)
		if first.working.Load() {
			t.Error("the old leader took the Lease back from a live one")
		}
		second.stop()
		time.Sleep(2 * time.Second)
		if !first.working.Load() || first.terms.Load() != 2 {
			t.Error("the old leader did not lead again")
		}
	})
}

func TestALongDeletionLastsWhileTheLeaseIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := start(t, &server{}, 0)
		deletion, cancel, err := leader.Fence(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer cancel()
		if !kube.Sleep(deletion, time.Hour) {
			t.Fatal("a healthy leader's deletion was cut off")
		}
		leader.fault.Store(int32(refuses))
		if kube.Sleep(deletion, validity+time.Millisecond) {
			t.Error("the deletion outlived the term")
		}
	})
}

func TestALeaderThatStopsFinishesWhatItSentAndBeginsNothing(t *testing.T) {
	for windDown, lasts := range map[time.Duration]time.Duration{2 * time.Second: 2 * time.Second, time.Minute: validity} {
		synctest.Test(t, func(t *testing.T) {
			leader := start(t, &server{}, windDown)
			sent, cancel, err := leader.Fence(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer cancel()
			began := time.Now()
			go leader.stop()
			synctest.Wait()
			if _, _, err := leader.Fence(t.Context()); !errors.Is(err, ErrNotLeader) {
				t.Errorf("Fence while stopping = %v", err)
			}
			<-sent.Done()
			if got := time.Since(began); got != lasts {
				t.Errorf("with work that takes %s to stop, a request went on for %s, want %s", windDown, got, lasts)
			}
		})
	}
}

func TestTheFenceClosesWithoutHelpFromATimer(t *testing.T) {
	var frozen Elector
	term := newTerm(t.Context(), time.Now().Add(time.Hour))
	term.until.Store(new(time.Now().Add(-time.Millisecond)))
	frozen.term.Store(term)
	if _, _, err := frozen.Fence(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("Fence = %v", err)
	}
}

func TestALostReplyOrADeletedLeaseDoesNotEndATerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		first, second := start(t, s, 0), start(t, s, 0)
		first.fault.Store(int32(losesReplies))
		time.Sleep(3 * time.Second)
		first.fault.Store(int32(healthy))
		time.Sleep(time.Minute + 100*time.Millisecond)
		s.delete()
		time.Sleep(time.Minute)
		if !first.leading() || first.terms.Load() != 1 || second.terms.Load() != 0 {
			t.Errorf("terms: first %d, second %d; want 1 and 0", first.terms.Load(), second.terms.Load())
		}
	})
}

func TestNoHistoryOfFaultsHasTwoLeaders(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 0)), &server{}
			replicas := []*replica{start(t, s, 0), start(t, s, 0), start(t, s, 0)}
			leaders := func() (n int) {
				synctest.Wait()
				for _, r := range replicas {
					if r.leading() || r.working.Load() {
						n++
					}
				}
				return n
			}
			for range 3000 {
				time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
				switch i := random.IntN(len(replicas)); random.IntN(100) {
				case 0, 1:
					replicas[i].fault.Store(random.Int32N(int32(faults)))
				case 2:
					replicas[i].fault.Store(int32(healthy))
				case 3:
					replicas[i].stop()
					replicas[i] = start(t, s, 0)
				}
				if leaders() > 1 {
					t.Fatalf("seed %d: two leaders at once", seed)
				}
			}
			for _, r := range replicas {
				r.fault.Store(int32(healthy))
			}
			time.Sleep(25 * time.Second)
			if leaders() != 1 {
				t.Fatalf("seed %d: no leader once the faults had ended", seed)
			}
		})
	}
}
