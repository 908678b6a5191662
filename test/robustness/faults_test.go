package robustness

import (
	"context"
	"net/http"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// processFault strikes, and returns once both replicas run again.
type processFault struct {
	name   string
	strike func(w *world, d dice, leader, standby *replica)
	// lethal faults replace a process, and with it any leak.
	lethal bool
}

// outlastsLease is long enough for the standby to take over.
const outlastsLease = 18 * time.Second

var processFaults = []processFault{
	{"kill the leader", func(w *world, _ dice, leader, _ *replica) { w.replace(leader, syscall.SIGKILL) }, true},
	{"kill the standby", func(w *world, _ dice, _, standby *replica) { w.replace(standby, syscall.SIGKILL) }, true},
	{"terminate the leader", func(w *world, _ dice, leader, _ *replica) { w.replace(leader, syscall.SIGTERM) }, true},
	{"freeze the leader", func(w *world, _ dice, leader, _ *replica) { w.freeze(leader, outlastsLease) }, false},
	{"freeze the standby", func(w *world, d dice, _, standby *replica) { w.freeze(standby, d.between(time.Second, 4*time.Second)) }, false},
	{"refuse the Lease's writes as a full etcd does", func(w *world, _ dice, leader, _ *replica) { w.refuseLease(leader) }, false},
	{"restart the API server", func(w *world, _ dice, _, _ *replica) { w.shaky.RestartAPIServer() }, false},
	{"set the API server's clock back", func(w *world, _ dice, _, _ *replica) { w.skewClock() }, false},
	{"retry creates that a later step rejects", func(w *world, _ dice, _, _ *replica) { w.retryRejected() }, false},
	{"send large objects at once", func(w *world, _ dice, _, _ *replica) { w.sendLarge() }, false},
	{"delete the state", func(w *world, _ dice, _, _ *replica) { w.deleteState() }, false},
	{"reload the config", func(w *world, _ dice, _, _ *replica) { w.reload() }, false},
	{"slip: a dry run, a rename and a late label", func(w *world, _ dice, _, _ *replica) { w.slip() }, false},
	{"slip: delete an ExpiryRule as the leader dies", func(w *world, _ dice, leader, _ *replica) { w.deleteExpiryRule(leader) }, true},
}

func (w *world) replace(r *replica, signal syscall.Signal) {
	r.Signal(signal)
	if code := r.Wait(); signal == syscall.SIGTERM && code != 0 {
		w.t.Errorf("replica %s ended with code %d after SIGTERM", r.name, code)
	}
	r.withdraw()
	r.Restart()
	r.withdraw = w.service.Add(r.webhook)
}

// freeze leaves the replica in the service for a moment, so that it wakes with stale reviews in hand.
func (w *world) freeze(r *replica, period time.Duration) {
	r.Signal(syscall.SIGSTOP)
	time.Sleep(time.Second)
	r.withdraw()
	time.Sleep(period - time.Second)
	r.Signal(syscall.SIGCONT)
	r.withdraw = w.service.Add(r.webhook)
}

// refuseLease lets the leader's term run out, so that it goes on with TTL deletions alone for a while.
func (w *world) refuseLease(leader *replica) {
	full := rig.Fault{
		Status: http.StatusInternalServerError,
		Body:   `{"kind": "Status", "status": "Failure", "code": 500, "message": "etcdserver: mvcc: database space exceeded"}`,
	}
	for _, r := range w.replicas {
		defer r.proxy.Inject(rig.Match{Resource: "leases", Writes: true}, full)()
	}
	leader.WaitMetric(0, "tidemark_leader")
	time.Sleep(3 * time.Second)
}

func (w *world) skewClock() {
	const lag, period = 30 * time.Second, 4 * time.Second
	for _, r := range w.replicas {
		r.proxy.ShiftDate(-lag)
	}
	rig.Eventually(w.t, "the skew to be exported", func() bool {
		leader, _ := w.roles()
		return leader.Metric("tidemark_clock_skew_seconds") > 2
	})
	from := time.Now()
	time.Sleep(period)
	w.record(func(h *history) { h.skews = append(h.skews, skew{from: from, until: time.Now(), lag: lag}) })
	for _, r := range w.replicas {
		r.proxy.ShiftDate(0)
	}
}

func (w *world) reload() {
	w.reloads++
	for _, r := range w.replicas {
		r.Reload("ttl: [{name: jobs, preset: job, afer: 0s}]")
		r.WaitMetric(0, "tidemark_config_last_reload_successful")
		r.Reload(w.config())
		r.WaitMetric(1, "tidemark_config_last_reload_successful")
	}
}

// networkFault troubles one replica's connection until heal is called.
type networkFault struct {
	name  string
	start func(p *rig.Proxy, d dice) (heal func())
}

var everything rig.Match

var networkFaults = []networkFault{
	{"cut watches", func(p *rig.Proxy, _ dice) func() {
		p.CutWatches(everything)
		return func() { p.CutWatches(everything) }
	}},
	{"stall watches", func(p *rig.Proxy, _ dice) func() { return p.StallWatches(everything) }},
	{"stall the watch on Parcels alone", func(p *rig.Proxy, _ dice) func() { return p.StallWatches(rig.Match{Resource: "parcels"}) }},
	{"lose events, then expire watches", func(p *rig.Proxy, _ dice) func() {
		resume := p.StallWatches(everything)
		return func() {
			p.ExpireWatches(everything)
			resume()
		}
	}},
	{"answer 429", sometimes(everything, rig.Fault{Status: http.StatusTooManyRequests, RetryAfter: 1})},
	{"answer 500", sometimes(everything, rig.Fault{Status: http.StatusInternalServerError})},
	{"answer a proxy's bare 404", sometimes(everything, rig.Fault{Status: http.StatusNotFound, Body: "404 page not found"})},
	{"lose replies to writes", sometimes(rig.Match{Writes: true}, rig.Fault{LoseReply: true})},
	{"hold deletions", func(p *rig.Proxy, _ dice) func() { return p.Hold(rig.Match{Verb: "delete"}).Release }},
	{"a webhook asks half of the deletions to wait", sometimes(rig.Match{Verb: "delete"}, rig.Fault{
		Status: http.StatusTooManyRequests, RetryAfter: 3,
		Body: `{"kind": "Status", "status": "Failure", "code": 429, "message": "admission webhook \"guard\" denied the request"}`,
	})},
	{"hold ledger writes", func(p *rig.Proxy, _ dice) func() {
		return p.Hold(rig.Match{Resource: "quantityledgers", Writes: true}).Release
	}},
}

// sometimes gives the fault to half of the matching requests.
func sometimes(m rig.Match, fault rig.Fault) func(*rig.Proxy, dice) func() {
	return func(p *rig.Proxy, d dice) func() {
		var mu sync.Mutex
		coin := newDice(d.Uint64(), 0)
		return p.Hook(func(r rig.Request) *rig.Fault {
			mu.Lock()
			defer mu.Unlock()
			if m.Matches(r) && coin.IntN(2) == 0 {
				return &fault
			}
			return nil
		})
	}
}

// troubleNetwork deals network faults until ctx ends, whatever is happening to
// the processes. After each full deck it deletes a ledger.
func (w *world) troubleNetwork(ctx context.Context, d dice) {
	for {
		for _, fault := range shuffled(d, networkFaults) {
			// Both replicas suffer, so that the leader is sure to.
			w.note("network: %s", fault.name)
			var heals []func()
			for _, r := range w.replicas {
				r.proxy.Forget()
				heals = append(heals, fault.start(r.proxy, d))
			}
			pause(ctx, d.between(time.Second, 4*time.Second))
			for _, heal := range heals {
				heal()
			}
			if !pause(ctx, d.between(0, 2*time.Second)) {
				return
			}
		}
		w.deleteLedger(d)
	}
}

func (w *world) deleteLedger(d dice) {
	ledgers := w.steady.Resource("tidemark.dev/v1alpha1", "QuantityLedger")
	choice := d.Int()
	list, err := ledgers.List(w.t.Context(), metav1.ListOptions{})
	if err != nil || len(list.Items) == 0 {
		w.t.Errorf("found no ledger to delete: %v", err)
		return
	}
	ledger := list.Items[choice%len(list.Items)]
	w.note("delete the ledger %s", ledger.GetName())
	if err := ledgers.Namespace(ledger.GetNamespace()).Delete(w.t.Context(), ledger.GetName(), metav1.DeleteOptions{}); err != nil {
		w.t.Errorf("deleting a ledger: %v", err)
	}
}

// note logs with the time as the daemon's log has it.
func (w *world) note(format string, args ...any) {
	w.t.Helper()
	w.t.Logf("%s "+format, append([]any{clock(time.Now())}, args...)...)
}
