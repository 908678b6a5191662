package quota_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

func TestABadQuotaIsRefusedNamingTheField(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	c.enforce(ns, "limit: 1, "+count) // shows that the webhooks are in place
	source := func(text string) string { return "limit: 1, sources: [{kind: Pod, op: count}, {" + text + "}]" }
	for spec, want := range map[string][]string{
		"limit: -1, " + count:                                                    {"spec.limit", "negative"},
		"limit: '-1Gi', " + count:                                                {"spec.limit", "negative"},
		"limit: '1e999999999', " + count:                                         {"spec.limit", "out of range"},
		"limit: '1e30', " + count:                                                {"spec.limit", "out of range"},
		"limit: plenty, " + count:                                                {"spec.limit"},
		"limit: 1, sources: []":                                                  {"spec.sources"},
		"limit: 1, enforcement: Maybe, " + count:                                 {"spec.enforcement"},
		source("kind: Pod"):                                                      {"spec.sources[1]", "path or cel"},
		source("kind: Pod, op: count, path: .a"):                                 {"spec.sources[1]", "count takes neither"},
		source("kind: Pod, path: '.spec['"):                                      {"spec.sources[1].path"},
		source("kind: Pod, path: .limits.nvidia.com/gpu"):                        {"spec.sources[1].path", `.limits.nvidia\.com/gpu`},
		source("kind: Pod, cel: 'object.'"):                                      {"spec.sources[1].cel", "column"},
		source("kind: Pod, cel: '1 > 2'"):                                        {"spec.sources[1].cel", "must give a number"},
		source("kind: Secret, op: sub, path: .a"):                                {"spec.sources[1].op", "needs a source with op add"},
		source("kind: Node, op: count"):                                          {"spec.sources[1].kind", "cluster-scoped"},
		source("kind: pods, op: count"):                                          {"spec.sources[1].kind", "write Pod"},
		source("kind: Event, op: count"):                                         {"spec.sources[1].kind", "cannot be counted"},
		source("apiVersion: 'apps/*', kind: A, op: count"):                       {"spec.sources[1].apiVersion"},
		source("kind: Pod, op: count, selectors: [{fieldSelectors: ['.a=']}]"):   {"spec.sources[1].selectors[0].fieldSelectors[0]"},
		source("kind: Pod, op: count, selectors: [{celExpressions: ['1 + 1']}]"): {"spec.sources[1].selectors[0].celExpressions[0]"},
		"limit: 1, scopeSelectors: [{matchExpressions: [{key: a, operator: Near}]}], " + count: {"spec.scopeSelectors[0]"},
	} {
		if _, err := c.TryCreate(c.quota(ns, "%s", spec)); !apierrors.IsInvalid(err) {
			t.Errorf("%s: got %v, want Invalid", spec, err)
		} else {
			mentions(t, err.Error(), want...)
		}
	}
	mentions(t, fmt.Sprint(errorOf(c.TryCreate(c.quota("", "limit: 1, workspaces: ['root:*'], "+count)))), "spec.workspaces", "only kcp")
}

func TestUnreadableValuesAreRefusedWhenNewAndCountZeroWhenStored(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	garbled, absurd := c.Create(sized(ns, "garbled", "lots")), c.Create(sized(ns, "absurd", "1e-999999999"))
	c.Create(sized(ns, "fine", "2"))
	quota := c.enforce(ns, "limit: 5, sources: [{kind: ConfigMap, path: .data.size}, {kind: ConfigMap, path: .data.extra}]")
	c.waitUsage(quota, "2", "0")
	c.daemon.WaitMetric(2, "tidemark_quota_unreadable_objects", "namespace="+ns)
	c.waitStatus(quota, "a report", func(o *rig.Object) bool {
		return strings.Contains(ready(o, "message"), ns+"/absurd: .data.size is out of range")
	})

	for size, want := range map[string]string{"-1": "is negative", "many": "is not a number", "": "is not a number", "1e999999999": "is out of range"} {
		c.cannotCreate(sized(ns, "new", size), ".data.size "+want)
	}
	c.denied(errorOf(c.TryPatch(garbled, "data: {size: heaps}")), ".data.size is not a number")
	c.denied(errorOf(c.TryPatch(garbled, "data: {extra: '4'}")), "1 short")
	c.Label(garbled, "any", "label")
	c.Patch(garbled, "data: {size: '3'}")
	c.Delete(absurd)
	c.waitUsage(quota, "5", "0")
	c.daemon.WaitMetric(0, "tidemark_quota_unreadable_objects", "namespace="+ns)
}

func TestNoMessageEchoesASecret(t *testing.T) {
	c := use(t)
	const password = "correct-horse"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	for _, source := range []string{"path: .data.size", "cel: 'quantity(object.data.size)'", "cel: 'object.data[object.data.size]'", "cel: 'object.data.size'"} {
		ns := c.Namespace()
		secret := func(name string) *rig.Object {
			return rig.Parse(t, "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, data: {size: %s}}", name, ns, encoded)
		}
		c.Create(secret("stored"))
		quota := c.enforce(ns, "limit: 1, sources: [{kind: Secret, %s}]", source)
		status := c.waitStatus(quota, "a report", func(o *rig.Object) bool { return strings.Contains(ready(o, "message"), "stored") })
		_, err := c.TryCreate(secret("new"))
		c.denied(err, "cannot count this Secret")
		c.daemon.WaitLog("unreadable", ns)
		if said := fmt.Sprint(err, status, c.daemon.Logs()); strings.Contains(said, encoded) || strings.Contains(said, password) {
			t.Errorf("%s: the value was echoed: %s", source, said)
		}
	}
}

func TestAMalformedOrOversizedReviewGetsA4xx(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 1, "+count)
	post := c.caller("configmaps")

	review := func(request string) string {
		return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE","namespace":"` + ns +
			`","kind":{"version":"v1","kind":"ConfigMap"}` + request + `}}`
	}
	for body, want := range map[string]int{
		"":                                     http.StatusBadRequest,
		"{":                                    http.StatusBadRequest,
		"[]":                                   http.StatusBadRequest,
		`{"apiVersion":"admission.k8s.io/v1"}`: http.StatusBadRequest,
		review(""):                             http.StatusBadRequest,
		review(`,"object":7`):                  http.StatusBadRequest,
		review(`,"object":{"metadata":{"name":"no-uid"}}`):        http.StatusBadRequest,
		review(`,"object":{"metadata":{"name":"a/b","uid":"1"}}`): http.StatusBadRequest,
		strings.Repeat(" ", 8<<20):                                http.StatusRequestEntityTooLarge,
	} {
		if status, _, err := post(body); status != want {
			t.Errorf("%.200q got %d and %v, want %d", body, status, err, want)
		}
	}
	c.Create(rig.ConfigMap(ns, "a"))
	c.waitUsage(quota, "1", "0")
}

func TestAReviewWithoutTheRegisteredSecretReservesNothing(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 1, "+count)
	review := `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE","namespace":"` + ns +
		`","kind":{"version":"v1","kind":"ConfigMap"},"object":{"metadata":{"name":"a","uid":"1"}}}}`
	for _, ending := range []string{"", ".secret-other"} {
		post := c.callerAt("configmaps", func(url string) string {
			plain, _, _ := strings.Cut(url, ".secret-")
			return plain + ending
		})
		if status, answer, err := post(review); status != http.StatusForbidden {
			t.Errorf("a path that ends in %q got %d, %s and %v", ending, status, answer, err)
		}
	}
	c.Create(rig.ConfigMap(ns, "real"))
	c.waitUsage(quota, "1", "0")
}

func TestBadFlagsAreRefused(t *testing.T) {
	t.Parallel()
	kubeconfig := rig.WriteFile(t, t.TempDir()+"/kubeconfig", rig.KubeconfigText("https://"+rig.Address(t), nil, "unused"))
	for flag, want := range map[string]string{
		"--quota.reservation-ttl=0s":     "at least 1s",
		"--webhook.exempt-namespace=a,b": "repeat the flag",
		"--node=a":                       "cannot go with --node",
	} {
		address := rig.Address(t)
		result := rig.Tidemark(t, rig.DaemonOptions{Kubeconfig: kubeconfig, Args: []string{"run", flag, "--webhook.listen-address=" + address, "--webhook.url=https://" + address}})
		if result.Code == 0 {
			t.Errorf("%s was accepted", flag)
		}
		mentions(t, result.Stderr, want)
	}
}
