package kcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// replay is a kcp whose virtual workspace answers from testdata, and whose provider's workspace is a real API server.
type replay struct {
	*rig.Cluster
	t      *testing.T
	server *httptest.Server
	// provider is the recorded workspace's path, and clusters has its tenants' logical clusters by name.
	provider string
	clusters map[string]string
	exports  string // as the config lists them

	mu       sync.Mutex
	answers  map[string]string // fixtures, by path
	requests []string          // to the virtual workspace, as "VERB PATH"
	// ended is closed to end the open watches, with the status code ending.
	ended  chan struct{}
	ending int
}

var (
	recordedServer = regexp.MustCompile(`https://127\.0\.0\.1:\d+`)
	recordedYear   = regexp.MustCompile(`"creationTimestamp": "\d{4}`)
	recordedTenant = regexp.MustCompile(`"kcp.io/cluster": "(\w+)",\s+"kcp.io/path": "(.+):([\w-]+)"`)
)

func newReplay(t *testing.T) *replay {
	t.Parallel()
	return replayOn(t, rig.Shared(t))
}

func replayOn(t *testing.T, provider *rig.Cluster) *replay {
	r := &replay{Cluster: provider, t: t, exports: "bids", clusters: map[string]string{}, ended: make(chan struct{}), answers: map[string]string{
		slicesPath: "slices", bindingsPath: "bindings", bidsPath: "bids", "/clusters/*/apis/" + apiVersion: "discovery",
	}}
	target, err := url.Parse(r.URL)
	rig.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval = r.HTTP.Transport, -1
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

	mux := http.NewServeMux()
	mux.HandleFunc("/services/apiexport/{cluster}/bids/{path...}", r.answer)
	mux.HandleFunc("/clusters/{workspace}/{path...}", func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path = "/" + request.PathValue("path"); request.URL.Path == slicesPath {
			r.answer(w, request)
		} else {
			proxy.ServeHTTP(w, request)
		}
	})
	r.server = httptest.NewTLSServer(mux)
	t.Cleanup(r.server.Close)
	for _, match := range recordedTenant.FindAllStringSubmatch(r.fixture("bindings"), -1) {
		r.provider, r.clusters[match[3]] = match[2], match[1]
	}
	return r
}

// fixture returns a recording, moved to this server and to a year that has passed on any clock.
func (r *replay) fixture(name string) string {
	text := recordedServer.ReplaceAllString(rig.ReadFile(r.t, "testdata/"+name+".json"), r.server.URL)
	return recordedYear.ReplaceAllString(text, `"creationTimestamp": "2020`)
}

func (r *replay) answer(w http.ResponseWriter, request *http.Request) {
	path, verb := "/"+request.PathValue("path"), request.Method
	if request.URL.Query().Has("watch") {
		verb = "WATCH"
	}
	r.mu.Lock()
	r.requests = append(r.requests, verb+" "+path)
	fixture, ended := r.answers[path], r.ended
	r.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	switch {
	case verb == "WATCH":
		_ = http.NewResponseController(w).Flush()
		select {
		case <-request.Context().Done():
		case <-time.After(15 * time.Second):
		case <-ended:
			r.mu.Lock()
			defer r.mu.Unlock()
			fmt.Fprintf(w, `{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": %d}}`, r.ending)
		}
	case verb == http.MethodDelete && fixture != "":
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, r.fixture(fixture))
	case verb == http.MethodDelete:
		_, _ = io.WriteString(w, `{"kind": "Status", "status": "Success"}`)
	case fixture != "":
		_, _ = io.WriteString(w, r.fixture(fixture))
	default:
		http.NotFound(w, request)
	}
}

// play changes the answer for a path, and makes every watcher list again.
func (r *replay) play(path, fixture string) {
	r.playAfter(http.StatusGone, path, fixture)
}

// playAfter changes the answer for a path, and ends the open watches with an error.
func (r *replay) playAfter(code int, path, fixture string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[path] = fixture
	close(r.ended)
	r.ended, r.ending = make(chan struct{}), code
}

// sent returns the requests that start with prefix.
func (r *replay) sent(prefix string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool { return !strings.HasPrefix(request, prefix) })
}

func (r *replay) bidPath(tenant string) string {
	return "/clusters/" + r.clusters[tenant] + "/apis/" + apiVersion + "/namespaces/default/bids/same"
}

func (r *replay) label(tenant string) string { return "cluster=" + r.provider + ":" + tenant }

func (r *replay) daemon(rules string, args ...string) *rig.Daemon {
	kubeconfig := rig.KubeconfigText(r.server.URL+"/clusters/"+r.provider, certificatePEM(r.server), r.Token)
	return rig.StartDaemon(r.t, rig.DaemonOptions{
		Config: scope(r.provider, r.exports) + rules, Args: args,
		Kubeconfig: rig.WriteFile(r.t, r.t.TempDir()+"/kubeconfig", kubeconfig),
	})
}
