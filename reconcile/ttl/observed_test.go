package ttl

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

var coreEvents = kube.Resource{Version: "v1", Name: "events", Kind: "Event", Namespaced: true}

// observed is a running engine whose Events are raised and whose log is kept.
type observed struct {
	*running
	mu  sync.Mutex
	log bytes.Buffer
	// answer, if set before the first load, may answer a DELETE in the server's place.
	answer func(*http.Request) *http.Response
	// rewrite may likewise change any answer of the server.
	rewrite func(*http.Request, *http.Response)
}

func withObserved(t *testing.T, resources []kube.Resource, test func(*observed)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(midnight))
		o, server := &observed{}, kubetest.New(t, append(resources, things, kube.Pods, kube.Namespaces, coreEvents)...)
		c, err := cluster.New(&rest.Config{Host: server.Config().Host, Transport: o}, cluster.Options{Log: slog.New(slog.NewTextHandler(o, nil))})
		if err != nil {
			t.Fatal(err)
		}
		o.running = &running{Server: server, t: t, configs: make(chan *config.Config), engine: NewEngine(optionsOn(c))}
		ctx, cancel := context.WithCancel(t.Context())
		var work sync.WaitGroup
		defer work.Wait()
		defer cancel()
		defer close(o.configs)
		work.Go(func() { o.engine.Run(ctx, o.configs) })
		work.Go(func() { c.Events.Run(ctx) })
		synctest.Wait() // The test may change the options, which the engine reads as it starts.
		test(o)
	})
}

func (o *observed) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodDelete && o.answer != nil {
		if response := o.answer(r); response != nil {
			return response, nil
		}
	}
	response, err := o.Server.RoundTrip(r)
	if err == nil && o.rewrite != nil {
		o.rewrite(r, response)
	}
	return response, err
}

// left counts the things in a namespace.
func (o *observed) left(namespace string) (n int) {
	for _, object := range o.Objects(things) {
		if object.GetNamespace() == namespace {
			n++
		}
	}
	return n
}

func (o *observed) count() Count { return TakeSnapshot([]*Engine{o.engine}, false).Counts[0] }

func (o *observed) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.Write(line)
}

func (o *observed) logged(text string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Count(o.log.String(), text)
}

// raised returns "NAME: MESSAGE" for each Event with a reason.
func (o *observed) raised(reason string) (events []string) {
	for _, event := range o.Objects(coreEvents) {
		if event.Object["reason"] == reason {
			events = append(events, fmt.Sprint(event.Object["involvedObject"].(map[string]any)["name"], ": ", event.Object["message"]))
		}
	}
	return events
}
