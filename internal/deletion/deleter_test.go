package deletion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
)

// serve returns a Deleter whose requests go to answer.
func serve(t *testing.T, options Options, answer http.HandlerFunc) *Deleter {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	client, err := kube.NewClient(&rest.Config{Host: server.URL}, kube.ClientOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return New(client, options)
}

func podNamed(name string) Object {
	return Object{Resource: kube.Pods, Key: kube.Key{Namespace: "a", Name: name}, UID: "u", ResourceVersion: "5"}
}

func of(target Target) Request { return Request{Target: target, Gate: func() *Hold { return nil }} }

// safeguard calls prepare, and notes how the attempt ended.
type safeguard struct {
	prepare func() error
	ended   *[]string
}

func (s safeguard) Prepare(context.Context) error { return s.prepare() }

func (s safeguard) Finish(_ context.Context, err error) {
	*s.ended = append(*s.ended, fmt.Sprint("finish ", err))
}

func TestWhatMustNotBeDeletedSendsNoRequest(t *testing.T) {
	deposed := func(context.Context) (context.Context, context.CancelFunc, error) {
		return nil, nil, errors.New("deposed")
	}
	object := func(change func(*Object)) func(*Options, *Request) {
		pod := podNamed("x")
		change(&pod)
		return func(_ *Options, r *Request) { r.Target = pod }
	}
	for _, c := range []struct {
		want   string
		change func(*Options, *Request)
	}{
		{"<nil>", func(o *Options, _ *Request) { o.DryRun = true }},
		{"<nil>", func(_ *Options, r *Request) { r.DryRun = true }},
		{"deposed", func(o *Options, _ *Request) { o.Fence = deposed }},
		{"withdrawn", func(_ *Options, r *Request) { r.StillDue = func() bool { return false } }},
		{"it is paused", func(_ *Options, r *Request) { r.Gate = func() *Hold { return Holdf(Paused, "it is paused") } }},
		{"it is busy", func(_ *Options, r *Request) {
			r.Checks = []Check{{Run: func(context.Context) *Hold { return Holdf("busy", "it is busy") }}}
		}},
		{"no room", func(_ *Options, r *Request) {
			r.Safeguards = []Safeguard{safeguard{func() error { return errors.New("no room") }, new([]string)}}
		}},
		{"without a selector", func(_ *Options, r *Request) { r.Target = Collection{Resource: kube.Pods} }},
		{"without its UID", object(func(o *Object) { o.UID = "" })},
		{"resourceVersion", object(func(o *Object) { o.ResourceVersion = "" })},
		{"cannot name", object(func(o *Object) { o.Key.Name = "" })},
	} {
		options, r := Options{}, of(podNamed("x"))
		c.change(&options, &r)
		d := serve(t, options, func(_ http.ResponseWriter, sent *http.Request) { t.Errorf("%s: it sent %s", c.want, sent.URL) })
		if done, err := d.Delete(t.Context(), r); done || !strings.Contains(fmt.Sprint(err), c.want) || d.Deleted() > 0 {
			t.Errorf("got %t, %v, want %s", done, err, c.want)
		}
	}
}

func TestWhateverChangesAtAnyStepStopsTheDeletion(t *testing.T) {
	const path = "gate fence gate due lasting lapsing prepare lapsing fence gate due"
	// The last turn refuses nothing.
	for refused := range len(strings.Fields(path)) + 1 {
		var steps, ended []string
		refuses := func(step string) *Hold {
			if steps = append(steps, step); len(steps) == refused+1 {
				return Holdf(step, "no")
			}
			return nil
		}
		sent := false
		d := New(nil, Options{Fence: func(ctx context.Context) (context.Context, context.CancelFunc, error) {
			return ctx, func() {}, refuses("fence").Err()
		}})
		done, err := d.Delete(t.Context(), Request{
			Target:   Outside(func(context.Context) error { sent = true; return nil }),
			Gate:     func() *Hold { return refuses("gate") },
			StillDue: func() bool { return refuses("due") == nil },
			Checks: []Check{
				{Run: func(context.Context) *Hold { return refuses("lasting") }},
				{Run: func(context.Context) *Hold { return refuses("lapsing") }, Lapses: true},
			},
			Safeguards: []Safeguard{safeguard{func() error { return refuses("prepare").Err() }, &ended}},
		})
		taken, goes := strings.Join(steps, " "), refused == len(strings.Fields(path))
		if !strings.HasPrefix(path, taken) || sent != goes || done != goes || Stayed(err) == goes {
			t.Errorf("after %s: sent is %t, with %v", taken, sent, err)
		}
		if want := fmt.Sprint("finish ", err); slices.Contains(steps, "prepare") != slices.Equal(ended, []string{want}) {
			t.Errorf("after %s the safeguard was told %q", taken, ended)
		}
	}
}

func TestADeletionThatWasSentIsSeenThroughAShutdown(t *testing.T) {
	ctx, shutDown := context.WithCancel(t.Context())
	d := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		const want = `"preconditions":{"uid":"u","resourceVersion":"5"},"propagationPolicy":"Background"`
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), want) {
			t.Errorf("sent %s", body)
		}
		shutDown()
		fmt.Fprint(w, "{}")
	})
	if done, err := d.Delete(ctx, of(podNamed("x"))); !done {
		t.Errorf("got %v", err)
	}
	if _, err := d.Delete(ctx, of(podNamed("x"))); !errors.Is(err, context.Canceled) {
		t.Errorf("a later one got %v", err)
	}
}

func TestARedirectIsNoDeletion(t *testing.T) {
	d := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) })
	if _, err := d.Delete(t.Context(), of(podNamed("x"))); err == nil || !strings.Contains(err.Error(), `redirects to "/login"`) {
		t.Errorf("got %v", err)
	}
}

func TestAWildRetryAfterHoldsWithinALimit(t *testing.T) {
	d := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "example.org") {
			w.Header().Set("Retry-After", "99999999999")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, "{}")
	})
	for _, name := range []string{"x", "y"} {
		_, _ = d.Delete(t.Context(), of(podNamed(name)))
	}
	if left := time.Until(d.throttleOf("").pausedUntil); left < time.Minute || left > 10*time.Minute {
		t.Errorf("deletions are held for %v", left)
	}
	other := podNamed("x")
	other.Resource.Group = "example.org"
	if _, err := d.Delete(t.Context(), of(other)); err != nil {
		t.Errorf("another API group got %v", err)
	}
}
