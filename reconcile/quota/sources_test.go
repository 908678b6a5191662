package quota

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
)

// status returns the stored status of a global quota, a few seconds on.
func (l *leading) status(name string) v1alpha1.QuotaStatus {
	l.t.Helper()
	pass(3 * time.Second)
	for _, q := range l.Catalog.Set().All() {
		if q.Name == name {
			return l.Catalog.Entry(q.Key, q.UID).Status
		}
	}
	l.t.Fatalf("there is no quota %s", name)
	return v1alpha1.QuotaStatus{}
}

func (l *leading) says(name, text string) bool {
	return strings.Contains(meta.FindStatusCondition(l.status(name).Conditions, v1alpha1.ConditionReady).Message, text)
}

func TestAPodStuckInTerminationStopsCountingWithoutAnEvent(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", "limit: 2, sources: [{kind: Pod, resource: pods}]")
		l.Put(kube.Pods, "{metadata: {namespace: a, name: stuck, deletionTimestamp: %q, deletionGracePeriodSeconds: 30}}", time.Now().Add(30*time.Second).UTC().Format(time.RFC3339))
		pass(50 * time.Second)
		l.expect("pods", "1+0")
		pass(10 * time.Second)
		l.expect("pods", "0+0")
	})
}

func TestAQuotaThatCountsNothingSaysWhy(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.Put(kube.Namespaces, "{metadata: {name: a}}")
		l.Put(kube.Pods, "%s", pod("first"))
		l.quota("q", "limit: 2, namespaceSelectors: [{matchLabels: {team: x}}], sources: [{kind: Pod, path: .weight}]")
		if !l.says("q", "match no namespace") {
			t.Errorf("without a namespace: %v", l.status("q"))
		}
		l.Put(kube.Namespaces, "{metadata: {name: a, labels: {team: x}}}")
		l.Put(kube.Pods, "%s", pod("second"))
		if !l.says("q", "The path .weight has found nothing in any object") {
			t.Errorf("without a match: %v", l.status("q"))
		}
		l.Put(kube.Pods, "{metadata: {namespace: a, name: third}, weight: 0}")
		if l.says("q", "found nothing") {
			t.Errorf("with a match: %v", l.status("q"))
		}
	})
}
