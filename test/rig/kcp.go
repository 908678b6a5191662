package rig

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// KCPUser is a user of every KCP, who has no rights until a test grants some.
const KCPUser = "tidemark"

// KCP is a running kcp.
type KCP struct {
	URL       string // reaches a workspace on any shard, as URL/clusters/NAME
	CA        []byte
	Token     string // of an admin
	UserToken string // of KCPUser
	// Shards are named "root", "shard-1" and so on.
	Shards []KCPShard

	// shardToken is in system:masters, whose workspaces kcp records no owner for and cannot initialise.
	shardToken string
}

// KCPShard is one kcp process.
type KCPShard struct {
	*Process
	Name, URL string
}

// StartKCP starts the kcp on PATH, with some shards, for as long as t lasts. Without one it skips t.
func StartKCP(t T, shards int) *KCP {
	t.Helper()
	program, dir := Program(t, "kcp"), t.TempDir()
	file := func(name, content string) string { return WriteFile(t, filepath.Join(dir, name), content) }
	k := &KCP{Token: rand.Text(), UserToken: rand.Text(), shardToken: rand.Text()}
	var key []byte
	var err error
	k.CA, key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	Must(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	Must(t, err)
	for i := range shards {
		k.Shards = append(k.Shards, KCPShard{Name: "shard-" + strconv.Itoa(i), URL: "https://" + Address(t)})
	}
	k.Shards[0].Name = "root"
	k.URL = k.startFrontProxy(t, key)

	admin := file("root.kubeconfig", KubeconfigText(k.Shards[0].URL, k.CA, k.shardToken))
	front := file("front.kubeconfig", KubeconfigText(k.URL, k.CA, k.shardToken))
	tokens := fmt.Sprintf("%s,shard,shard,system:masters\n%s,admin,admin,system:kcp:admin\n%s,%[4]s,%[4]s\n", k.shardToken, k.Token, k.UserToken, KCPUser)
	common := []string{
		"start",
		"--bind-address=127.0.0.1",
		"--shard-external-url=" + k.URL,
		"--tls-cert-file=" + file("serving.crt", string(k.CA)),
		"--tls-private-key-file=" + file("serving.key", string(key)),
		"--token-auth-file=" + file("tokens.csv", tokens),
		"--service-account-key-file=" + file("accounts.key", string(signingKey)),
		"--service-account-private-key-file=" + filepath.Join(dir, "accounts.key"),
		"--logical-cluster-admin-kubeconfig=" + admin,
		"--external-logical-cluster-admin-kubeconfig=" + front,
	}
	for i := range k.Shards {
		shard := &k.Shards[i]
		args := append([]string{}, common...)
		args = append(args,
			"--shard-name="+shard.Name,
			"--shard-base-url="+shard.URL,
			"--secure-port="+shard.URL[strings.LastIndex(shard.URL, ":")+1:],
			"--etcd-servers="+startEtcd(t, "etcd", 8<<30).url,
			"--root-directory="+filepath.Join(dir, shard.Name))
		if i > 0 {
			// kcp looks for the root shard under this context's name.
			root := file("shard.kubeconfig", strings.Replace(ReadFile(t, admin), "name: rig, context", "name: shard-base, context", 1))
			args = append(args, "--root-shard-kubeconfig-file="+root, "--cache-kubeconfig="+admin)
		}
		shard.Process = Start(t, Command{Path: program, Args: args, Dir: dir})
		client := k.at(t, shard.URL, k.shardToken).HTTP
		shard.Await(func() error {
			_, err := fetch(t, client, shard.URL+"/readyz")
			return err
		})
	}
	return k
}

// startFrontProxy stands in for kcp's own, which is another program. It sends a
// request to the shard that has its logical cluster, and otherwise to the root shard.
func (k *KCP) startFrontProxy(t T, key []byte) string {
	admin := k.at(t, k.Shards[0].URL, k.shardToken)
	anonymous, err := rest.TransportFor(rest.AnonymousClientConfig(admin.Config))
	Must(t, err)
	shardFor := func(r *http.Request) string {
		rest, ok := strings.CutPrefix(r.URL.Path, "/clusters/")
		name, _, _ := strings.Cut(rest, "/")
		for i := 1; ok && i < len(k.Shards) && !strings.HasPrefix(name, "root"); i++ {
			if _, err := fetch(t, admin.HTTP, k.Shards[i].URL+"/clusters/"+name+"/apis/core.kcp.io/v1alpha1/logicalclusters/cluster"); err == nil {
				return k.Shards[i].URL
			}
		}
		return k.Shards[0].URL
	}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: strings.TrimPrefix(shardFor(r.In), "https://")})
		},
		Transport:     anonymous,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	})
	pair, err := tls.X509KeyPair(k.CA, key)
	Must(t, err)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Workspace returns the usual helpers for a workspace, by its logical cluster's
// name or, on the root shard, its path. Those that start or stop programs do not apply.
func (k *KCP) Workspace(t T, name string) *Cluster { return k.at(t, k.URL+"/clusters/"+name, k.Token) }

func (k *KCP) at(t T, url, token string) *Cluster {
	c := &Cluster{t: t, Plane: &Plane{owner: t, URL: url, CA: k.CA, Token: token}}
	c.Kubeconfig, c.Config = c.KubeconfigFor(token), c.ConfigFor(token)
	var err error
	c.HTTP, err = rest.HTTPClientFor(c.Config)
	Must(t, err)
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, c.HTTP)
	Must(t, err)
	return c
}

// Workspace is a kcp workspace that a test made.
type Workspace struct {
	*Cluster
	Path, LogicalCluster string
	// Object is the Workspace in its parent; deleting it deletes the workspace.
	Object *Object
}

// CreateWorkspace makes a workspace on a shard, and waits until it is ready. Its parent must be on the root shard.
func (k *KCP) CreateWorkspace(t T, parent, name string, shard int) *Workspace {
	t.Helper()
	in := k.Workspace(t, parent)
	object := in.Create(Parse(t, `
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: %s}
spec:
  type: {name: universal, path: root}
  location: {selector: {matchLabels: {name: %s}}}`, name, k.Shards[shard].Name))
	object = in.WaitFor(object, "to be ready", func(o *Object) bool { return Field(o, "status", "phase") == "Ready" })
	cluster := Field(object, "spec", "cluster")
	return &Workspace{Cluster: k.Workspace(t, cluster), Path: parent + ":" + name, LogicalCluster: cluster, Object: object}
}
