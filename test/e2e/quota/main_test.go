// Package quota_test drives the built daemon's quotas against a real API server.
package quota_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// reservationTTL is short, so that tests can wait for it.
const reservationTTL = "--quota.reservation-ttl=4s"

// A cluster has one webhook configuration, so the tests that leave the daemon alone share one of each.
var shared struct {
	*installation
	start func()
}

func TestMain(m *testing.M) {
	wanted, started, finished := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	shared.start = sync.OnceFunc(func() { close(wanted); <-started })
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		finished <- rig.Run(context.Background(), func(t rig.T) {
			markStarted := sync.OnceFunc(func() { close(started) })
			defer markStarted()
			select {
			case <-ctx.Done():
				return
			case <-wanted:
			}
			shared.installation = install(t, rig.DaemonOptions{
				Config: "{protectedNamespaces: [kube-system, 'infra-*'], ttl: [{name: opt-in, apiVersion: v1, kind: ConfigMap}]}",
				Args:   []string{"--webhook.exempt-namespace=cni"},
			})
			markStarted()
			<-ctx.Done()
		})
	}()
	code := m.Run()
	stop()
	if err := <-finished; err != nil {
		fmt.Fprintln(os.Stderr, "the shared daemon:", err)
		code = cmp.Or(code, 1)
	}
	os.Exit(code)
}

// installation is a cluster with the CRDs, and a daemon that reaches it through a proxy.
type installation struct {
	*rig.Cluster
	t       rig.T
	daemon  *rig.Daemon
	proxy   *rig.Proxy
	webhook string
}

func startCluster(t rig.T) *rig.Cluster {
	c := rig.StartCluster(t, rig.ClusterOptions{})
	c.ApplyFiles("deploy/crds/*.yaml")
	return c
}

func install(t rig.T, options rig.DaemonOptions) *installation {
	in := &installation{Cluster: startCluster(t), t: t, webhook: rig.Address(t)}
	in.proxy = in.Proxy()
	options.Config, options.Kubeconfig = cmp.Or(options.Config, "{}"), in.proxy.Kubeconfig
	options.Args = append(options.Args, webhookFlags(in.webhook, in.webhook)...)
	in.daemon = in.Daemon(options)
	return in
}

func webhookFlags(listen, reach string) []string {
	return []string{"--webhook.listen-address=" + listen, "--webhook.url=https://" + reach, "--webhook.drain=0s", reservationTTL}
}

// use runs a test in parallel on the shared installation.
func use(t *testing.T) *installation {
	t.Helper()
	t.Parallel()
	shared.start()
	if shared.installation == nil {
		t.Fatal("the shared daemon did not start")
	}
	return shared.with(t)
}

func (in *installation) with(t rig.T) *installation {
	own := *in
	own.Cluster, own.t = in.For(t), t
	return &own
}

// quota returns a CustomQuota, or without a namespace a GlobalCustomQuota, from its spec in YAML.
func (in *installation) quota(namespace, spec string, args ...any) *rig.Object {
	kind := "CustomQuota"
	if namespace == "" {
		kind = "GlobalCustomQuota"
	}
	quota := rig.Parse(in.t, "{apiVersion: tidemark.dev/v1alpha1, kind: %s, metadata: {name: %s, namespace: %q}, spec: {%s}}",
		kind, rig.UniqueName("quota"), namespace, fmt.Sprintf(spec, args...))
	// Each quota that stays makes the match conditions longer, and the API server compiles them all at each change.
	client := in.Client(quota)
	in.t.Cleanup(func() { _ = client.Delete(context.Background(), quota.GetName(), metav1.DeleteOptions{}) })
	return quota
}

// enforce creates a quota and waits until it is Ready.
func (in *installation) enforce(namespace, spec string, args ...any) *rig.Object {
	in.t.Helper()
	return in.waitReason(in.Create(in.quota(namespace, spec, args...)), "Enforcing")
}

// edit patches a quota's spec and waits until the new one is Ready.
func (in *installation) edit(quota *rig.Object, spec string, args ...any) {
	in.t.Helper()
	in.waitReason(in.Patch(quota, "spec: {"+fmt.Sprintf(spec, args...)+"}"), "Enforcing")
}

func (in *installation) waitStatus(quota *rig.Object, what string, holds func(*rig.Object) bool) (found *rig.Object) {
	in.t.Helper()
	rig.Until(in.t, func() error {
		found = in.Get(quota)
		if rig.Field(found, "status", "observedGeneration") != strconv.FormatInt(found.GetGeneration(), 10) || !holds(found) {
			return fmt.Errorf("waiting for %s; the status is %v", what, found.Object["status"])
		}
		return nil
	})
	return found
}

func (in *installation) waitReason(quota *rig.Object, reason string) *rig.Object {
	in.t.Helper()
	return in.waitStatus(quota, reason, func(o *rig.Object) bool { return ready(o, "reason") == reason })
}

func ready(quota *rig.Object, field string) string {
	if condition := rig.Condition(quota, "Ready"); condition != nil {
		return rig.Field(condition, field)
	}
	return ""
}

func (in *installation) waitUsage(quota *rig.Object, used, reserved string) *rig.Object {
	in.t.Helper()
	return in.waitStatus(quota, "used "+used+" and reserved "+reserved, func(o *rig.Object) bool {
		return rig.Field(o, "status", "usage", "used") == used && rig.Field(o, "status", "usage", "reserved") == reserved
	})
}

// ledger returns a quota's ledger, or nil.
func (in *installation) ledger(quota *rig.Object) *rig.Object {
	for _, l := range in.List("tidemark.dev/v1alpha1", "QuantityLedger", cmp.Or(quota.GetNamespace(), rig.SystemNamespace)) {
		if l.GetOwnerReferences()[0].UID == quota.GetUID() {
			return &l
		}
	}
	return nil
}

// Sources for ConfigMaps.
const (
	count = "sources: [{kind: ConfigMap, op: count}]"
	size  = "sources: [{kind: ConfigMap, path: .data.size}]"
)

// sized returns a ConfigMap for the source size.
func sized(namespace, name, size string) *rig.Object {
	o := rig.ConfigMap(namespace, name)
	o.Object["data"] = map[string]any{"size": size}
	return o
}

// undecided reports whether a request was told to wait because its quotas could not be checked.
func undecided(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota: no room is given while quotas could not be checked")
}

// denied fails unless err is a 403 that mentions each of parts.
func (in *installation) denied(err error, parts ...string) {
	in.t.Helper()
	if !apierrors.IsForbidden(err) || undecided(err) {
		in.t.Fatalf("got %v, want a 403", err)
	}
	mentions(in.t, err.Error(), parts...)
}

func (in *installation) cannotCreate(o *rig.Object, parts ...string) {
	in.t.Helper()
	in.denied(errorOf(in.TryCreate(o)), parts...)
}

func errorOf(_ *rig.Object, err error) error { return err }

func mentions(t rig.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// outcome is how a number of creates ended.
type outcome struct {
	stored, denied int
	others         []error
}

// burst sends total creates from a number of clients at once.
func burst(total, clients int, create func(i int) error) outcome {
	var (
		result outcome
		mu     sync.Mutex
		next   atomic.Int64
		wg     sync.WaitGroup
	)
	for range clients {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < total; i = int(next.Add(1)) - 1 {
				err := create(i)
				mu.Lock()
				switch {
				case err == nil:
					result.stored++
				case apierrors.IsForbidden(err) && !undecided(err):
					result.denied++
				default:
					result.others = append(result.others, err)
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return result
}

func numbered(namespace string, i int) *rig.Object {
	return rig.ConfigMap(namespace, "n"+strconv.Itoa(i))
}
