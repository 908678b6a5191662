package webhook

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/rig"
)

type lines struct {
	sync.Mutex
	text strings.Builder
}

func (l *lines) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *lines) count(part string) int {
	l.Lock()
	defer l.Unlock()
	return strings.Count(l.text.String(), part)
}

func TestTheRegistrarOptsOutOfAKSsEditsAndLogsAFightOnce(t *testing.T) {
	t.Parallel()
	i, log := newInstall(t), &lines{}
	i.cluster.Log = slog.New(slog.NewTextHandler(log, nil))
	r, key := i.register(i.replica(Options{}, time.Hour)), kube.Key{Name: i.configuration.GetName()}
	read := func() (stored admissionv1.ValidatingWebhookConfiguration) {
		rig.Must(t, i.cluster.Client.Read(t.Context(), configurations, key, &stored))
		return stored
	}
	if read().Annotations["admissions.enforcer/disabled"] != "true" {
		t.Error("the configuration does not opt out")
	}
	for range 3 {
		edited := read()
		edited.Webhooks[0].NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "control-plane", Operator: metav1.LabelSelectorOpDoesNotExist}}
		rig.Must(t, i.cluster.Client.Update(t.Context(), configurations, key, edited, nil))
		r.wake <- struct{}{}
		rig.Eventually(t, "the edit to be undone", func() bool { return len(read().Webhooks[0].NamespaceSelector.MatchExpressions) == 0 })
	}
	if n := log.count("the edit was undone"); n != 1 {
		t.Errorf("the fight was logged %d times", n)
	}
}
