package alertmanager

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/config"
)

// world is a notifier and its replicas, which know an alert by its labels as Alertmanager does.
type world struct {
	t      *testing.T
	n      *Notifier
	groups []Group
	log    strings.Builder

	mu     sync.Mutex
	alerts map[string]map[id]alert
	// told has what each replica has said to people, and posts counts its requests.
	told  map[string][]string
	posts int
	// faults answer in a replica's place.
	faults map[string]http.HandlerFunc
	// behind is how far the replicas' clocks are behind the notifier's.
	behind time.Duration
}

func withWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, alerts: map[string]map[id]alert{"a": {}, "b": {}}, told: map[string][]string{}, faults: map[string]http.HandlerFunc{}}
		w.restart()
		test(w)
	})
}

func (w *world) restart() {
	w.n = &Notifier{Groups: func() []Group { return w.groups }, Counters: &Counters{}, Log: slog.New(slog.NewTextHandler(&w.log, nil))}
	w.n.configure(&config.Alertmanager{URLs: []config.AlertmanagerURL{"http://a", "http://b"}})
	w.n.client = &http.Client{Transport: w}
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder, serve := httptest.NewRecorder(), w.faults[r.URL.Host]
	if serve == nil {
		serve = w.serve
	}
	serve(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, r.Context().Err()
}

func (w *world) serve(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	host, now := r.URL.Host, time.Now().Add(-w.behind)
	out.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	maps.DeleteFunc(w.alerts[host], func(_ id, a alert) bool { return !a.EndsAt.After(now) })
	if r.Method == http.MethodGet {
		_ = json.NewEncoder(out).Encode(slices.DeleteFunc(slices.Collect(maps.Values(w.alerts[host])), func(a alert) bool { return a.Labels["name"] != "" }))
		return
	}
	var batch []alert
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil || len(batch) > batchSize {
		w.t.Errorf("%d alerts, %v", len(batch), err)
	}
	w.posts++
	for _, a := range batch {
		key, name := idOf(a.Labels), cmp.Or(a.Labels["name"], "many")
		if a.EndsAt.Before(a.StartsAt) {
			w.t.Errorf("%s ends before it starts", name)
		}
		if _, known := w.alerts[host][key]; !a.EndsAt.After(now) {
			w.told[host] = append(w.told[host], "-"+name)
		} else if !known {
			w.told[host] = append(w.told[host], "+"+name)
		}
		w.alerts[host][key] = a
	}
}

func (w *world) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(roundInterval) {
		w.n.round(w.t.Context())
	}
}

// heard checks what a replica has told people since the last call, in any order.
func (w *world) heard(host, want string) {
	w.t.Helper()
	if got := strings.Join(slices.Sorted(slices.Values(w.told[host])), " "); got != want {
		w.t.Fatalf("%s told %q, want %q", host, got, want)
	}
	delete(w.told, host)
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func group(namespace string, count int) Group {
	g := Group{Namespace: namespace, Rule: "jobs", Kind: "Job", Count: count}
	for i := range min(count, MaxNamed) {
		g.First = append(g.First, Object{Name: fmt.Sprint("x", i), Deadline: noon, Advice: "To keep it, run", Command: fmt.Sprint("keep x", i)})
	}
	return g
}

func TestAnAlertLastsUntilItsObjectGoesOrIsExtended(t *testing.T) {
	withWorld(t, func(w *world) {
		if w.run(time.Hour); w.posts > 0 {
			t.Fatal("it sent something with nothing to say")
		}
		w.groups = []Group{group("etl", 2)}
		w.run(time.Hour)
		w.heard("b", "+x0 +x1")
		if w.heard("a", "+x0 +x1"); w.posts != 2*60 {
			t.Errorf("%d requests in an hour", w.posts)
		}
		w.groups = []Group{group("etl", 1)}
		w.run(time.Second)
		w.heard("a", "-x1")
		w.groups[0].First[0].Deadline = noon.Add(time.Hour)
		w.run(time.Second)
		w.heard("a", "+x0 -x0")
		w.groups = nil
		w.run(time.Hour)
		w.heard("a", "-x0")
	})
}

func TestALargeGroupIsOneAlertToItsLastObjectAlsoAcrossARestart(t *testing.T) {
	withWorld(t, func(w *world) {
		w.groups = []Group{group("etl", 1000), group("web", 1)}
		w.run(time.Minute)
		w.heard("a", "+many +x0")
		got := w.alerts["a"][idOf(w.groups[0].labels(map[string]string{"severity": "warning"}))].Annotations
		if got["count"] != "1000" || !strings.Contains(got["description"], "And 995 more") || !strings.HasPrefix(got["command"], "keep x0\nkeep x1") {
			t.Errorf("got %q", got)
		}
		w.groups[0] = group("etl", 2)
		w.run(time.Minute)

		time.Sleep(10 * time.Minute)
		w.restart()
		w.groups = w.groups[1:] // The other kind is still being listed.
		w.run(time.Minute)
		w.groups = append(w.groups, group("etl", 2))
		w.run(time.Hour)
		w.heard("a", "")
		w.groups = w.groups[:1]
		w.run(time.Second)
		w.heard("a", "-many")
	})
}

func TestAFailingReplicaIsCountedLoggedOnceAndCaughtUp(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"401 Unauthorized":  func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusUnauthorized) },
		"deadline exceeded": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"a redirect": func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Scheme == "http" {
				http.Redirect(out, r, "https://b/api/v2/alerts", http.StatusMovedPermanently)
			}
		},
	} {
		withWorld(t, func(w *world) {
			w.groups, w.faults["b"] = []Group{group("etl", 1)}, fault
			w.run(5 * time.Minute)
			w.heard("a", "+x0")
			if got := w.n.Counters.Read(); got.Failed == 0 || got.Sent == 0 || w.n.Counters.FailedAt().IsZero() || strings.Count(w.log.String(), "\n") != 1 || !strings.Contains(w.log.String(), want) {
				t.Errorf("got %+v and:\n%s", got, &w.log)
			}
			clear(w.faults)
			w.run(time.Second)
			w.heard("b", "+x0")
		})
	}
}

func TestPastTheLimitTheLatestDeadlinesWaitAndNoAlertIsDisplaced(t *testing.T) {
	withWorld(t, func(w *world) {
		for i := range maxAlerts + 1 {
			w.groups = append(w.groups, group(fmt.Sprint("n", i), 1))
		}
		w.groups[0].First[0] = Object{Name: "late", Deadline: noon.Add(time.Hour)}
		w.run(time.Second)
		if slices.Contains(w.told["a"], "+late") || len(w.told["a"]) != maxAlerts || w.n.Counters.Read().Dropped != 1 {
			t.Errorf("%d alerts, %+v", len(w.told["a"]), w.n.Counters.Read())
		}
		clear(w.told)
		w.groups[0].First[0] = Object{Name: "urgent", Deadline: noon.Add(-time.Hour)}
		w.run(time.Second)
		w.heard("a", "")
		w.groups = w.groups[:maxAlerts]
		w.run(time.Second)
		w.heard("a", "+urgent -x0")
	})
}

func TestOnlyAClusterWithoutANameTakesTheExternalOne(t *testing.T) {
	external := map[string]string{"cluster": "eu", "env": "prod"}
	for name, want := range map[string]string{"": "eu", "us": "us"} {
		g := Group{Cluster: name, Rule: "r", Kind: "Node", Labels: map[string]string{"team": "ops"}}
		if got := fmt.Sprint(g.labels(external)); got != "map[alertname:TidemarkExpiresSoon cluster:"+want+" env:prod kind:Node rule:r team:ops]" {
			t.Error(got)
		}
	}
}

func TestAnAlertEndsAlthoughOurClockIsAhead(t *testing.T) {
	for _, behind := range []time.Duration{20 * time.Millisecond, 3 * time.Minute} {
		withWorld(t, func(w *world) {
			w.groups, w.behind = []Group{group("etl", 1)}, behind
			w.run(time.Second)
			w.groups = nil
			w.run(time.Second)
			w.heard("a", "+x0 -x0")
		})
	}
}

func TestTheSeverityIsWarningUnlessTheConfigHasAnother(t *testing.T) {
	for configured, want := range map[string]string{"": "warning", "info": "info"} {
		withWorld(t, func(w *world) {
			w.groups, w.n.section.Severity = []Group{group("etl", 1)}, configured
			w.run(time.Second)
			if got := slices.Collect(maps.Values(w.alerts["a"])); len(got) != 1 || got[0].Labels["severity"] != want {
				t.Errorf("got %v, want %s", got, want)
			}
		})
	}
}

func TestAHugeAnswerTakesLittleMemory(t *testing.T) {
	var labels strings.Builder
	for i := 0; labels.Len() < 7<<20; i++ {
		fmt.Fprintf(&labels, `"%x":"",`, i)
	}
	for _, answer := range []string{
		"[" + strings.Repeat("{},", maxReplyBytes/3-1) + "{}]",
		`[{"labels":{` + labels.String() + `"alertname":"` + alertName + `"}}]`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(out, io.LimitReader(strings.NewReader(answer), maxReplyBytes))
		}))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := (&replica{url: server.URL}).counted(t.Context(), server.Client(), func(alert) { t.Error("it took that for an alert") })
		runtime.ReadMemStats(&after)
		server.Close()
		mib := (after.TotalAlloc - before.TotalAlloc) >> 20
		if t.Logf("%.12s takes %d MiB", answer, mib); err != nil || mib > 40 {
			t.Errorf("that is too much, or it failed: %v", err)
		}
	}
}
