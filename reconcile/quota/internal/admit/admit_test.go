package admit

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

const size = "sources: [{kind: Secret, path: .data.size}]"

func secret(size string) string {
	return `{"metadata":{"name":"a","uid":"u","resourceVersion":"7"},"data":{"size":` + size + `}}`
}

func body(operation, before, after string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","request":{"uid":"r","operation":%q,"namespace":"ns",`+
		`"kind":{"version":"v1","kind":"Secret"},"oldObject":%s,"object":%s}}`, operation, before, after)
}

// priced is a review taken as far as it goes without an API server.
type priced struct {
	growing, shrinking []item
	response           admissionv1.AdmissionResponse
}

func priceBody(t *testing.T, body string, quotas ...*spec.Quota) (p priced, err error) {
	home, _ := cluster.New(&rest.Config{}, cluster.Options{})
	r := &review{Handler: New(replica.New(home, replica.Options{})), lane: smallReviews}
	if r.request, err = decodeReview([]byte(body)); err != nil {
		return p, malformedError{err}
	}
	r.id, r.request.SubResource = r.request.UID, ""
	if r.subject, err = readSubject(r.request, false); err != nil {
		return p, err
	}
	if err = r.identifiable(); err != nil {
		return p, err
	}
	p.growing, p.shrinking, err = r.price(t.Context(), spec.NewSet(quotas).Counting(r.kind, "", r.identity.Namespace, nil), spec.Read(r.before), spec.Read(r.after))
	p.response = r.response
	return p, err
}

func (p priced) String() (text string) {
	for sign, items := range map[string][]item{"+": p.growing, "-": p.shrinking} {
		for _, it := range items {
			text += sign + amount.Text(it.entry.Amount) + "@" + it.entry.ResourceVersion
		}
	}
	if len(p.response.Warnings) > 0 {
		text += "warned "
	}
	if p.response.AuditAnnotations[auditKey] != "" {
		text += "audited"
	}
	return text
}

func TestPricing(t *testing.T) {
	for _, c := range []struct{ enforcement, body, want string }{
		{"Deny", body("CREATE", "null", secret("3")), "+3@"},
		{"Deny", body("CREATE", "null", secret("null")), ""},
		{"Deny", body("UPDATE", secret("3"), secret("5")), "+2@7"},
		{"Deny", body("UPDATE", secret("3"), secret("3")), ""},
		{"Deny", body("UPDATE", secret("3"), secret("1")), "-2@7"},
		{"Deny", body("DELETE", secret("3"), "null"), "-3@"},
		{"Warn", body("DELETE", secret("3"), "null"), ""},
		{"Deny", body("UPDATE", secret("-3"), secret("1")), "+1@7"},
		{"Deny", body("UPDATE", secret("-3"), secret("-3")), ""},
		{"Deny", body("DELETE", secret("-3"), "null"), ""},
		{"Deny", body("CREATE", "null", secret("-3")), "refused"},
		{"Warn", body("CREATE", "null", secret("-3")), "warned audited"},
		{"Audit", body("CREATE", "null", secret("-3")), "audited"},
		{"Deny", body("UPDATE", "null", secret("3")), "malformed"},
		{"Deny", body("UPDATE", `{"metadata":{"name":"a","uid":"u"}}`, secret("3")), "malformed"},
		{"Deny", body("CREATE", "null", `{"metadata":{"name":"a/b","uid":"u"}}`), "malformed"},
		{"Deny", body("CREATE", "null", `{"metadata":{"name":"a","uid":"<"}}`), "malformed"},
	} {
		p, err := priceBody(t, c.body, validQuota(t, "ns", "q", "enforcement: "+c.enforcement+", "+size))
		got := p.String()
		if _, refused := errors.AsType[refusal](err); refused {
			got = "refused"
		} else if _, bad := errors.AsType[malformedError](err); bad {
			got = "malformed"
		}
		if got != c.want {
			t.Errorf("%s of %s: got %q (%v), want %q", c.enforcement, c.body, got, err, c.want)
		}
	}
}

func TestADenialSaysWhatIsShortAndWhenThereWillBeRoom(t *testing.T) {
	now := time.Date(2040, 1, 2, 12, 0, 0, 0, time.UTC)
	forecast := &v1alpha1.Forecast{Total: amount.Of(4), Steps: []v1alpha1.ForecastStep{
		{At: metav1.NewTime(now.Add(2*time.Hour + 4*time.Minute + time.Second)), Freed: amount.Of(2)},
		{At: metav1.NewTime(now.Add(24 * time.Hour)), Freed: amount.Of(4)},
	}}
	open := &v1alpha1.LedgerStatus{Limit: amount.Of(10), Used: amount.Of(8), Reserved: amount.Of(1), Forecast: forecast}
	over := ledger.Answer{Verdict: ledger.OverLimit, Status: open}
	for _, c := range []struct {
		requested int64
		answer    ledger.Answer
		want      string
	}{
		{2, over, "CustomQuota ns/q would be exceeded: requested 2, used 8, reserved 1, limit 10; 1 short; 2 will be freed by expiry at 14:05 UTC"},
		{4, over, "3 short; 4 will be freed by expiry at 2040-01-03 12:00 UTC"},
		{6, over, "5 short; expiry will free only 4"},
		{11, over, "10 short"},
		{1, over, "held by other requests, so try again"},
		{1, ledger.Answer{Verdict: ledger.Full, Status: open}, "try again shortly"},
		{1, ledger.Answer{Verdict: ledger.Uncounted}, "see its Ready condition"},
		{1, ledger.Answer{Verdict: ledger.Uncounted, Status: &v1alpha1.LedgerStatus{Phase: v1alpha1.LedgerRebuilding}}, "in a few minutes"},
	} {
		it := item{quota: validQuota(t, "ns", "q", size)}
		it.entry.Amount = amount.Of(c.requested)
		if got := explain(it, c.answer, now); !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want it to end with %q", got, c.want)
		}
	}
}

// FuzzReview checks that any body is malformed, refused, or gives entries that a ledger can store and expire.
func FuzzReview(f *testing.F) {
	const password = "correct-horse"
	for _, value := range []string{"3", "0.1", "1e308", `"2Gi"`, `"1e-999999999"`, `"-1"`, `[1,["2"],null]`, `{"a":1}`, `"` + password + `"`} {
		f.Add(body("CREATE", "null", secret(value)))
		f.Add(body("UPDATE", secret("1"), secret(value)))
		f.Add(body("DELETE", secret(value), "null"))
	}
	f.Add(body("CREATE", "null", `{"metadata":{"name":"..","uid":"u"}}`))
	f.Add(body("CREATE", "null", `{"spec":{"limit":"1","sources":[{"kind":"Pod","path":".a[?(@.b)]"},{"kind":"Pod","op":"sub","cel":"1"}]}}`))
	f.Add(`{"request":"` + password + `"}`)
	quotas := []*spec.Quota{
		validQuota(f, "", "path", "enforcement: Warn, "+size),
		validQuota(f, "", "cel", "enforcement: Warn, sources: [{kind: Secret, cel: '[object.data.size, quantity(string(object.data.size))]'}]"),
		validQuota(f, "", "selector", "sources: [{kind: Secret, op: count, selectors: [{fieldSelectors: ['.data.size!=3']}]}]"),
	}
	f.Fuzz(func(t *testing.T, body string) {
		if request, err := decodeReview([]byte(body)); err == nil {
			if s, err := readSubject(request, false); err == nil && s.after != nil {
				if q := (spec.Compiler{}).Compile(s.after); (len(q.Problems) == 0) == (len(q.Meters) == 0) {
					t.Errorf("as a quota, it has %d meters and the problems %v", len(q.Meters), q.Problems)
				}
			}
		}
		p, err := priceBody(t, body, quotas...)
		_, refused := errors.AsType[refusal](err)
		if _, bad := errors.AsType[malformedError](err); err != nil && !refused && !bad {
			t.Errorf("it is neither malformed nor refused: %v", err)
		}
		if said := fmt.Sprint(err, p.response.Warnings, p.response.AuditAnnotations); strings.Contains(said, password) {
			t.Errorf("a value was echoed: %s", said)
		}
		for _, it := range append(p.growing, p.shrinking...) {
			var stored v1alpha1.Reservation
			encoded, err := json.Marshal(it.entry)
			if err = errors.Join(err, json.Unmarshal(encoded, &stored)); err != nil || stored.Amount.Sign() <= 0 || !stored.Amount.Equal(it.entry.Amount) {
				t.Errorf("%s is stored as %s (%v)", it.entry.Amount.AsDec(), encoded, err)
			}
			if stored.Name == "" || stored.Namespace == "" || len(rest.IsValidPathSegmentName(stored.Name))+len(rest.IsValidPathSegmentName(stored.Namespace)) > 0 {
				t.Errorf("no GET could end %s", encoded)
			}
		}
	})
}

func validQuota(t testing.TB, namespace, name, fields string) *spec.Quota {
	t.Helper()
	q := spec.Compiler{}.Compile(kubetest.Quota(t, namespace, name, fields))
	if len(q.Problems) > 0 {
		t.Fatal(q.Problems)
	}
	return q
}
