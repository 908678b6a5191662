package robustness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const (
	parcelAPI = "post.example.org/v1"

	expiringNamespace = "expiring"
	ownerNamespace    = "owners"
	// residents are owners that stay, so that the orphans of a spell with no leader do not trip the brake.
	residents = 100

	// The ledger's guarantee needs reservations to outlast the API server's requests.
	requestTimeout = 10 * time.Second
	reservationTTL = 12 * time.Second
)

var tenants = []string{"tenant-a", "tenant-b"}

// world is two replicas, each behind its own proxy, and the cluster that they serve.
type world struct {
	t *testing.T
	*recorder
	// shaky is the API server that the replicas use, and that gets restarted.
	// steady shares its etcd, so that the history has no gaps.
	shaky, steady          *rig.Cluster
	service                *rig.Balancer
	replicas               []*replica
	root, archive, backups string
	reloads                int
	// mistaken is true once the config has the mistake that halts a rule.
	mistaken bool
	// inDryRun and renames are slips that are made with the stopped rules.
	inDryRun bool
	renames  int
	// stopped are the objects that pauses and halts keep, and waiting is how the status names the other halts.
	stopped []*rig.Object
	waiting []string
}

type replica struct {
	*rig.Daemon
	name     string
	proxy    *rig.Proxy
	webhook  string
	withdraw func() // from the service
}

func startWorld(t *testing.T) *world {
	w := &world{t: t, recorder: newRecorder(), root: t.TempDir(), archive: t.TempDir(), backups: t.TempDir(), service: rig.StartBalancer(t)}
	w.shaky = rig.StartCluster(t, rig.ClusterOptions{Flags: []string{"--request-timeout=" + requestTimeout.String()}})
	w.steady = w.shaky.AddAPIServer()
	w.furnish()

	for _, name := range []string{"a", "b"} {
		r := &replica{name: name, proxy: w.shaky.Proxy(), webhook: rig.Address(t)}
		r.Daemon = rig.StartDaemon(t, rig.DaemonOptions{Config: w.config(), Kubeconfig: r.proxy.Kubeconfig, Args: []string{
			"--leader-elect",
			"--webhook.listen-address=" + r.webhook,
			"--webhook.url=https://" + w.service.Address,
			"--webhook.drain=0s",
			"--quota.reservation-ttl=" + reservationTTL.String(),
		}})
		r.withdraw = w.service.Add(r.webhook)
		w.replicas = append(w.replicas, r)
	}

	for _, q := range quotas {
		w.steady.WaitFor(q.ref(), "to be ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
	}
	w.awaitCrateQuota()
	// A quota is ready once one API server calls the webhook. The other may be a moment behind.
	oversized := parcel(tenants[1], "oversized", 1000, time.Second)
	for _, c := range []*rig.Cluster{w.shaky, w.steady} {
		rig.Eventually(t, "the quota to be enforced", func() bool { return refusesInDryRun(t.Context(), c.Client(oversized), oversized) })
	}
	return w
}

func (w *world) furnish() {
	c := w.steady
	for _, name := range append([]string{expiringNamespace, ownerNamespace}, tenants...) {
		c.Create(rig.Ref("v1", "Namespace", "", name))
	}
	c.ApplyFiles("deploy/crds/*.yaml")
	c.InstallCRD(rig.CRD{APIVersion: parcelAPI, Kind: "Parcel"})
	c.Apply(`
apiVersion: tidemark.dev/v1alpha1
kind: CustomQuota
metadata: {namespace: %[2]s, name: %[3]s}
spec: {limit: "%[4]d", sources: [{apiVersion: %[1]s, kind: Parcel, op: count}]}
---
apiVersion: tidemark.dev/v1alpha1
kind: GlobalCustomQuota
metadata: {name: %[5]s}
spec: {limit: "%[6]d", sources: [{apiVersion: %[1]s, kind: Parcel, path: .spec.size}]}`,
		parcelAPI, countQuota.namespace, countQuota.name, countQuota.limit, sizeQuota.name, sizeQuota.limit)

	first := c.Create(rig.Ref("v1", "Secret", ownerNamespace, "resident"+rig.First))
	c.Multiply(first, residents)
	for i := range residents {
		rig.Must(w.t, w.makeItem(rig.Numbered(first.GetName(), i)))
		rig.Must(w.t, os.MkdirAll(filepath.Join(w.backups, ownerNamespace, rig.Numbered(first.GetName(), i)), 0o750))
	}
	rig.Must(w.t, os.MkdirAll(w.handMade(), 0o750))

	w.follow(w.t, c, "batch/v1", "Job")
	w.follow(w.t, c, "v1", "ConfigMap")
	w.follow(w.t, c, parcelAPI, "Parcel")
	w.furnishCrates()
}

func (q quota) ref() *rig.Object {
	if q.namespace == "" {
		return rig.Ref("tidemark.dev/v1alpha1", "GlobalCustomQuota", "", q.name)
	}
	return rig.Ref("tidemark.dev/v1alpha1", "CustomQuota", q.namespace, q.name)
}

// config differs after each reload, but never in what it means for the workload.
func (w *world) config() string {
	return fmt.Sprintf("archive: {directory: %q, keep: %s}", w.archive, w.archiveKeep()) + fmt.Sprintf(`
ttl:
  - {name: unused-%[1]d, apiVersion: v1, kind: ConfigMap, selector: never=set, after: 1s}
  - {name: jobs, preset: job, after: %[2]s}
  - {name: notes, apiVersion: v1, kind: ConfigMap, maxNewlyOverdue: 1000}
  - {name: parcels, apiVersion: %[3]s, kind: Parcel}
  - %[7]s
`+w.stoppedRules()+`
externals:
  - name: scratch
    owner: {apiVersion: v1, kind: Secret}
    directory: {root: %[4]q, layout: "{namespace}/{name}"}
    every: %[5]ds
    brake: {percent: 50, items: 10}
    startupDelay: 0s
    grace: %[6]s
  - name: backups
    owner: {apiVersion: v1, kind: Secret}
    directory: {root: %[8]q, layout: "{namespace}/{name}"}
    every: 2s
    startupDelay: 0s
    grace: 1s
`, w.reloads, jobTTL, parcelAPI, w.root, 2+w.reloads%2, grace, crateRule, w.backups)
}

func (w *world) itemPath(name string) string { return filepath.Join(w.root, ownerNamespace, name) }

func (w *world) makeItem(name string) error {
	if err := os.MkdirAll(w.itemPath(name), 0o750); err != nil {
		return err
	}
	w.recordItem(name, func(*item) {})
	return nil
}

// noteMissingItems records the directories that have gone since it was last called.
func (w *world) noteMissingItems() {
	for name, it := range w.snapshot().items {
		if !it.missed.IsZero() {
			continue
		}
		if _, err := os.Stat(w.itemPath(name)); errors.Is(err, os.ErrNotExist) {
			w.recordItem(name, func(it *item) { it.missed = time.Now() })
		}
	}
}

// roles waits until exactly one replica leads.
func (w *world) roles() (leader, standby *replica) {
	rig.Until(w.t, func() error {
		leader, standby = nil, nil
		for _, r := range w.replicas {
			if r.Exited() {
				w.t.Fatalf("replica %s ended by itself", r.name)
			}
			if r.Metric("tidemark_leader") == 1 {
				leader = r
			} else {
				standby = r
			}
		}
		if leader == nil || standby == nil {
			return errors.New("waiting for one leader and one standby")
		}
		return nil
	})
	return leader, standby
}

// checkSettled returns an error until all that must happen in the end has happened.
func (w *world) checkSettled() error {
	// Only an extension by an hour lies beyond this horizon.
	if err := checkExpired(w.snapshot(), time.Now().Add(10*time.Minute)); err != nil {
		return err
	}

	if err := checkReclaimed(w.snapshot()); err != nil {
		return fmt.Errorf("%w\n%s", err, w.status())
	}

	owners := map[string]bool{}
	for _, owner := range w.steady.List("v1", "Secret", ownerNamespace) {
		owners[owner.GetName()] = true
	}
	w.noteMissingItems()
	for name, it := range w.snapshot().items {
		if it.missed.IsZero() && !owners[name] {
			return fmt.Errorf("directory %s has outlived its owner: %v", name, it.absences)
		}
	}

	for _, q := range quotas {
		used := 0
		for _, o := range w.snapshot().stored() {
			used += q.charge(o)
		}
		stored := w.steady.Get(q.ref())
		usage := func(figure string) string { return rig.Field(stored, "status", "usage", figure) }
		if usage("used") != fmt.Sprint(used) || usage("reserved") != "0" || !rig.IsTrue(stored, "Ready") {
			return fmt.Errorf("quota %s should be ready, with %d used and 0 reserved: %s\nledgers: %v",
				q.name, used, rig.Field(stored, "status"), w.steady.List("tidemark.dev/v1alpha1", "QuantityLedger", ""))
		}
	}
	return nil
}
