package rig

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// SystemNamespace is the daemon's default --namespace. Every cluster has it.
const SystemNamespace = "tidemark-system"

// ClusterOptions adjust a control plane.
type ClusterOptions struct {
	Etcd      string   // a name for Program; default "etcd"
	EtcdQuota int64    // in bytes; default 8 GiB
	Flags     []string // more flags for kube-apiserver
}

// Cluster is a control plane, with helpers that fail one T. It has RBAC, but no
// kubelet and no controllers: nothing finishes, cascades or finalizes by itself.
type Cluster struct {
	*Plane
	t T
}

// Plane is a running etcd and kube-apiserver.
type Plane struct {
	URL        string
	CA         []byte // PEM; trusts the API server and its proxies
	Token      string // of an admin
	Kubeconfig string // path, for that admin
	Config     *rest.Config
	HTTP       *http.Client // authenticates as the admin
	Dynamic    dynamic.Interface

	owner     T
	etcd      *etcdServer
	etcdURL   string
	key       []byte // of the serving certificate
	command   Command
	apiServer *Process
	resources sync.Map // GroupVersionKind -> metav1.APIResource
}

// StartCluster starts a control plane that lasts as long as t.
func StartCluster(t T, options ClusterOptions) *Cluster {
	t.Helper()
	apiServer, dir := Program(t, "kube-apiserver"), t.TempDir()
	etcd := startEtcd(t, cmp.Or(options.Etcd, "etcd"), cmp.Or(options.EtcdQuota, 8<<30))

	c := &Cluster{t: t, Plane: &Plane{owner: t, etcd: etcd, etcdURL: etcd.url, Token: rand.Text()}}
	var err error
	c.CA, c.key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	Must(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	Must(t, err)
	file := func(name, content string) string { return WriteFile(t, filepath.Join(dir, name), content) }
	signingKeyFile := file("accounts.key", string(signingKey))

	c.command = Command{Path: apiServer, Args: append([]string{
		"--etcd-servers=" + etcd.url,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + file("serving.crt", string(c.CA)),
		"--tls-private-key-file=" + file("serving.key", string(c.key)),
		"--token-auth-file=" + file("tokens.csv", c.Token+",admin,admin,system:masters\n"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://issuer.invalid",
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged",
		// Both rely on a controller: one to make default ServiceAccounts, one to lift the finalizer on claims.
		"--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
	}, options.Flags...)}
	if testing.Testing() {
		// Much of a test run's CPU goes to API servers that start. A benchmark leaves them as they are.
		c.command.Env = []string{"GOGC=400", "GOMEMLIMIT=600MiB"}
	}

	c.launch()
	c.Create(Ref("v1", "Namespace", "", SystemNamespace))
	c.WaitFor(Ref("v1", "Namespace", "", "default"), "to exist", func(*Object) bool { return true })
	return c
}

// AddAPIServer starts another API server on the same etcd, and returns the cluster as seen through it.
func (c *Cluster) AddAPIServer() *Cluster {
	c.t.Helper()
	other := &Cluster{t: c.t, Plane: &Plane{owner: c.t, etcdURL: c.etcdURL, Token: c.Token, CA: c.CA, key: c.key, command: c.command}}
	other.launch()
	return other
}

// launch gives the API server its address and clients, and starts it.
func (c *Cluster) launch() {
	c.t.Helper()
	port := Port(c.t)
	c.URL = "https://" + loopback(port)
	// Of two such flags the last counts.
	c.command.Args = append(slices.Clip(c.command.Args), "--secure-port="+strconv.Itoa(port))
	c.Kubeconfig, c.Config = c.KubeconfigFor(c.Token), c.ConfigFor(c.Token)
	var err error
	c.HTTP, err = rest.HTTPClientFor(c.Config)
	Must(c.t, err)
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, c.HTTP)
	Must(c.t, err)
	c.StartAPIServer()
}

func startEtcd(t T, program string, quota int64) *etcdServer {
	t.Helper()
	path, dataDir := Program(t, program), filepath.Join(t.TempDir(), "etcd")
	url, peerURL := "http://"+Address(t), "http://"+Address(t)
	etcd := &etcdServer{url: url, dataDir: dataDir, command: Command{Path: path, Args: []string{
		"--data-dir=" + dataDir,
		"--listen-client-urls=" + url,
		"--advertise-client-urls=" + url,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		"--quota-backend-bytes=" + strconv.FormatInt(quota, 10),
		"--unsafe-no-fsync",
		"--log-level=error",
	}}}
	etcd.start(t)
	return etcd
}

// For returns the same cluster with helpers that fail t, for a subtest.
func (c *Cluster) For(t T) *Cluster { return &Cluster{Plane: c.Plane, t: t} }

// StopAPIServer kills the API server. etcd keeps the objects.
func (c *Cluster) StopAPIServer() { c.apiServer.Kill() }

// StartAPIServer starts a stopped API server on its old address, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.t.Helper()
	c.apiServer = Start(c.owner, c.command)
	c.apiServer.Await(func() error {
		_, err := fetch(c.t, c.HTTP, c.URL+"/readyz")
		return err
	})
}

// RestartAPIServer is StopAPIServer, then StartAPIServer.
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	c.StopAPIServer()
	c.StartAPIServer()
}

// ControllerManager starts kube-controller-manager with only the given
// controllers (comma-separated). Its flags may name another --kubeconfig.
func (c *Cluster) ControllerManager(controllers string, flags ...string) *Process {
	c.t.Helper()
	return Start(c.t, Command{Path: Program(c.t, "kube-controller-manager"), Args: append([]string{
		"--kubeconfig=" + c.Kubeconfig,
		"--controllers=" + controllers,
		"--leader-elect=false",
		"--secure-port=0",
	}, flags...)})
}

// Kubectl runs kubectl as the admin.
func (c *Cluster) Kubectl(args ...string) Result {
	c.t.Helper()
	return Exec(c.t, Command{Path: Program(c.t, "kubectl"), Args: args, Env: []string{"KUBECONFIG=" + c.Kubeconfig}})
}

// Metrics scrapes the API server.
func (c *Cluster) Metrics() Metrics {
	c.t.Helper()
	body, err := fetch(c.t, c.HTTP, c.URL+"/metrics")
	Must(c.t, err)
	return ParseMetrics(c.t, body)
}

// Fetch returns the body at url, or an error unless the status is 200.
func Fetch(t T, url string) (string, error) { return fetch(t, http.DefaultClient, url) }

func fetch(t T, client *http.Client, url string) (string, error) {
	status, body, err := get(t, client, url)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("GET %s: status %d: %s", url, status, body)
	}
	return body, err
}

func get(t T, client *http.Client, url string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	bounded := *client
	bounded.Timeout = Patience
	response, err := bounded.Do(request)
	if err != nil {
		return 0, "", err
	}
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), errors.Join(err, response.Body.Close())
}
