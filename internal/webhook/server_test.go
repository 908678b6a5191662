package webhook

import (
	"context"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func writeCertDir(t *testing.T, dir string, id identity) {
	t.Helper()
	key := must(x509.MarshalECPrivateKey(id.certificate.PrivateKey.(*ecdsa.PrivateKey)))
	writeFile(t, filepath.Join(dir, "tls.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.certificate.Certificate[0]}))
	writeFile(t, filepath.Join(dir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}))
	writeFile(t, filepath.Join(dir, "ca.crt"), id.authorities)
}

// run serves until stop is called, which returns once Run has.
func run(t *testing.T, s *Server) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// standalone is a server with a certificate from files, and a client that trusts it.
type standalone struct {
	*Server
	client *http.Client
	tls    *tls.Config
	// api has a configuration whose secret is "s".
	api *kubetest.Server
}

func newStandalone(t *testing.T, options Options) standalone {
	id := newIdentity(time.Now(), time.Hour)
	options.ListenAddress, options.URL, options.CertDir = "127.0.0.1:0", "https://127.0.0.1/base", t.TempDir()
	options.TurnAway = unavailable
	writeCertDir(t, options.CertDir, id)
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(id.authorities)
	api := kubetest.New(t, configurations)
	api.Put(configurations, "{metadata: {name: tidemark}, webhooks: [{clientConfig: {url: 'https://127.0.0.1/admit/a.secret-s'}}]}")
	return standalone{must(Listen(options, nil, quiet)), &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, config, api}
}

func (s standalone) cluster(name string) Cluster {
	return Cluster{Name: name, Client: must(kube.NewClient(s.api.Config(), kube.ClientOptions{}))}
}

func (s standalone) post(path string) string {
	response, err := s.client.Post("https://"+s.listener.Addr().String()+path+secretMark+"s", "application/json", nil) //nolint:noctx // The test's timeout bounds it.
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d close=%t %s", response.StatusCode, response.Close, must(io.ReadAll(response.Body)))
}

func unavailable(w http.ResponseWriter, _ *http.Request, cause error) {
	http.Error(w, cause.Error(), http.StatusServiceUnavailable)
}

func echo(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, name+" "+r.PathValue("hook")) })
}

func TestReviewsReachTheirClustersHandlerWhileItIsMounted(t *testing.T) {
	t.Parallel()
	s := newStandalone(t, Options{})
	run(t, s.Server)
	s.Mount(s.cluster(""), echo("single"))
	replaced := s.Mount(s.cluster("eu"), echo("stale"))
	s.Mount(s.cluster("eu"), echo("eu"))
	replaced()
	s.Mount(s.cluster("us"), echo("us"))()
	for path, want := range map[string]string{
		"/base/admit/a":             "200 close=false single a",
		"/base/clusters/eu/admit/b": "200 close=false eu b",
		"/clusters/eu/admit/b":      "200 close=false eu b",
		"/base/clusters/us/admit/b": "503",
		"/metrics":                  "404",
	} {
		if got := s.post(path); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAReviewWaitsForItsHandler(t *testing.T) {
	t.Parallel()
	s := newStandalone(t, Options{})
	run(t, s.Server)
	time.AfterFunc(200*time.Millisecond, func() { s.Mount(s.cluster(""), echo("late")) })
	if got := s.post("/admit/a"); got != "200 close=false late a" {
		t.Error(got)
	}
}

func TestAStoppingServerTurnsUnreadyAndFinishesItsReviews(t *testing.T) {
	t.Parallel()
	s := newStandalone(t, Options{Drain: 3 * time.Second})
	stop := run(t, s.Server)
	entered, answer := make(chan struct{}), make(chan string)
	s.Mount(s.cluster(""), echo("quick"))
	s.Mount(s.cluster("slow"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(entered)
		time.Sleep(4 * time.Second)
	}))
	go func() { answer <- s.post("/clusters/slow/admit/a") }()
	<-entered
	go stop()
	for s.Problem() == nil {
		time.Sleep(time.Millisecond)
	}
	if got := s.post("/admit/a"); got != "200 close=true quick a" {
		t.Errorf("a review during the drain: %s", got)
	}
	if got := <-answer; !strings.HasPrefix(got, "200") {
		t.Errorf("a review that outlasted the drain: %s", got)
	}
}

func TestOnlyCallersOfTheClientAuthorityGetIn(t *testing.T) {
	t.Parallel()
	known, stranger := must(newAuthority(time.Now(), time.Hour)), must(newAuthority(time.Now(), time.Hour))
	file := filepath.Join(t.TempDir(), "ca.crt")
	writeFile(t, file, known.certPEM)
	s := newStandalone(t, Options{ClientCA: file})
	run(t, s.Server)
	s.Mount(s.cluster(""), echo("in"))
	getsIn := func(certificates ...tls.Certificate) bool {
		config := s.tls.Clone()
		config.Certificates = certificates
		s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		return strings.HasPrefix(s.post("/admit/a"), "200")
	}
	if getsIn() || getsIn(stranger.pair) || !getsIn(known.pair) {
		t.Fatal("only the known caller should get in")
	}
	writeFile(t, file, stranger.certPEM)
	for !getsIn(stranger.pair) {
		time.Sleep(50 * time.Millisecond)
	}
	if getsIn(known.pair) {
		t.Error("the replaced authority still lets callers in")
	}
}

func TestAnUnusableCertDirIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	now := time.Now()
	good, other := newIdentity(now, time.Hour), newIdentity(now, time.Hour)
	for want, id := range map[string]identity{
		"must hold a PEM certificate and its key": {&tls.Certificate{Certificate: good.certificate.Certificate, PrivateKey: other.certificate.PrivateKey}, nil},
		"must hold the authority that signed":     {good.certificate, other.authorities},
		"must be issued for 127.0.0.1":            must(must(newAuthority(now, time.Hour)).issue("example.org")),
		"expired at":                              newIdentity(now.Add(-2*time.Hour), time.Hour),
	} {
		dir := t.TempDir()
		writeCertDir(t, dir, id)
		_, err := Listen(Options{ListenAddress: "127.0.0.1:0", URL: "https://127.0.0.1", CertDir: dir}, nil, quiet)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
