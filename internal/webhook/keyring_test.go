package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"testing"
	"time"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIdentity(now time.Time, lifetime time.Duration) identity {
	return must(must(newAuthority(now, lifetime)).issue("127.0.0.1"))
}

// handover is a keyring that serves old, and whose source has moved on to next.
type handover struct {
	keyring
	t         *testing.T
	began     time.Time
	old, next identity
	offered   []identity
	err       error
	level     trustLevel
}

func (h *handover) load(context.Context, time.Time) ([]identity, error) { return h.offered, h.err }
func (h *handover) interval() time.Duration                             { return time.Second }

func newHandover(t *testing.T) *handover {
	h := &handover{t: t, began: time.Now()}
	h.old, h.next = newIdentity(h.began, 30*24*time.Hour), newIdentity(h.began, authorityLifetime)
	h.log, h.source = quiet, h
	h.trust = func(context.Context, *tls.Certificate) trustLevel { return h.level }
	h.offered = []identity{h.old}
	h.expect(0, h.old)
	h.offered = []identity{h.next}
	return h
}

func (h *handover) expect(after time.Duration, serving identity) {
	h.t.Helper()
	if err := h.refresh(h.t.Context(), h.began.Add(after)); !errors.Is(err, h.err) {
		h.t.Fatal(err)
	}
	if h.serving.Load() != serving.certificate {
		h.t.Fatalf("after %s the wrong certificate is served", after)
	}
}

func (h *handover) publishes(id identity) bool {
	return bytes.Contains(*h.bundle.Load(), id.authorities)
}

func TestANewAuthorityIsPublishedBeforeItIsServed(t *testing.T) {
	h := newHandover(t)
	h.level = distrusted
	h.expect(time.Second, h.old)
	h.expect(time.Hour, h.old)
	if !h.publishes(h.old) || !h.publishes(h.next) {
		t.Fatal("the bundle should hold both authorities")
	}
	h.level = trusted
	h.expect(2*time.Hour, h.old)
	h.expect(2*time.Hour+propagation, h.next)
	h.expect(2*time.Hour+overlap, h.next)
	if !h.publishes(h.old) {
		t.Error("the old authority went while another replica may still use it")
	}
	h.expect(3*time.Hour, h.next)
	if h.publishes(h.old) {
		t.Error("the old authority is trusted for good")
	}
}

func TestASilentClusterDelaysANewCertificateOnlyBriefly(t *testing.T) {
	h := newHandover(t)
	h.level = unknown
	h.expect(0, h.old)
	h.expect(trustTimeout-time.Second, h.old)
	h.expect(trustTimeout, h.old)
	h.expect(trustTimeout+propagation, h.next)
}

func TestACertificateAboutToLapseIsReplacedWhateverClustersSay(t *testing.T) {
	h := newHandover(t)
	h.level = distrusted
	h.expect(29*24*time.Hour, h.old)
	h.expect(30*24*time.Hour-time.Minute, h.next)
}

func TestAFailingSourceKeepsTheLastCertificate(t *testing.T) {
	h := newHandover(t)
	h.err = errors.New("unreadable")
	h.expect(time.Hour, h.old)
}

func TestAnUnreadableOrExpiredAuthorityIsLeftOut(t *testing.T) {
	now := time.Now()
	stored := must(newAuthority(now, time.Hour))
	data := map[string][]byte{
		"v1.previous.crt": []byte("garbled"),
		"v1.current.crt":  stored.certPEM,
		"v1.current.key":  stored.keyPEM,
	}
	if live := liveAuthorities(data, now); len(live) != 1 || !live[0].pair.Leaf.Equal(stored.pair.Leaf) {
		t.Errorf("read %d authorities, want the current one alone", len(live))
	}
	if len(liveAuthorities(data, now.Add(2*time.Hour))) != 0 {
		t.Error("an expired authority counts as live")
	}
}
