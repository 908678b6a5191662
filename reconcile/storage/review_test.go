package storage

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
)

func TestWhatARunawayMayStillDo(t *testing.T) {
	const deny, plain, grown = "{limit: 1Gi, runaway: deny", `{"data":"a"}`, `{"data":"ab"}`
	for name, c := range map[string]struct {
		settings, namespace, before, after string
		dryRun, denied                     bool
	}{
		"create":               {after: plain, denied: true},
		"grow":                 {before: plain, after: grown, denied: true},
		"rewrite":              {before: plain, after: `{"data":"b"}`, denied: true},
		"shrink":               {before: grown, after: plain},
		"change nothing":       {before: plain, after: plain},
		"clear a finalizer":    {before: `{"metadata":{"finalizers":["a"]}}`, after: `{"metadata":{},"status":"cleaned up at last"}`},
		"finish a deletion":    {before: `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"}}`, after: `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},"a":1}`},
		"a dry run":            {after: plain, dryRun: true},
		"without deny":         {settings: "{limit: 1Gi", after: plain},
		"as an exempt user":    {settings: deny + ", exempt: [operator]", after: plain},
		"to an exempt kind":    {settings: deny + ", exempt: [Report]", after: plain},
		"to exempt resources":  {settings: deny + ", exempt: [reports.example.org]", after: plain},
		"in kube-system":       {namespace: "kube-system", after: plain},
		"beside Tidemark":      {namespace: "own", after: plain},
		"with others exempted": {settings: deny + ", exempt: [tenant, Job]", after: plain, denied: true},
	} {
		if c.settings == "" {
			c.settings = deny
		}
		loaded, err := config.Parse("test", []byte("storage: "+c.settings+"}"))
		if err != nil {
			t.Fatal(err)
		}
		w := NewWatcher(Options{Namespace: "own", Reviews: true, Exempt: func(*config.Config) []string { return []string{"kube-*"} }})
		w.configure(loaded)
		w.detector.size, w.detector.episode = gib, &episode{writers: map[Writer]*tally{runaway.everywhere(): {named: true}}}

		r := &admissionv1.AdmissionRequest{
			Operation: admissionv1.Create, Namespace: c.namespace, DryRun: &c.dryRun,
			Kind: metav1.GroupVersionKind{Kind: "Report"}, Resource: metav1.GroupVersionResource{Group: "example.org", Resource: "reports"},
		}
		if r.UserInfo.Username, r.Object.Raw = runaway.User, []byte(c.after); c.before != "" {
			r.Operation, r.OldObject.Raw = admissionv1.Update, []byte(c.before)
		}
		if answer := w.answer(r); answer.Allowed == c.denied {
			t.Errorf("%s: %+v", name, answer)
		}
	}
}

func TestVitalKindsAreNeverReviewed(t *testing.T) {
	var (
		e      episode
		ranked []schema.GroupResource
	)
	for _, name := range []string{"leases.coordination.k8s.io", "nodes", "quantityledgers.tidemark.dev", "configmaps"} {
		ranked = append(ranked, schema.ParseGroupResource(name))
	}
	if e.widen(ranked, epoch); len(e.reviewed) != 1 || e.reviewed[0].Resource != "configmaps" {
		t.Error(e.reviewed)
	}
}

func TestAnUnusableSectionIsRefused(t *testing.T) {
	for _, text := range []string{
		"storage:", "storage: []", "storage: {limit: 8}", "storage: {limit: 8GB}", "storage: {limit: -1Gi}", "storage: {runaway: deny}",
		"storage: {limit: 1Gi, runaway: stop}", "{storage: {}, clusters: {kcp: {exports: [a]}}}",
	} {
		if _, err := config.Parse("test", []byte(text)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
