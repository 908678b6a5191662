package page

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

func counted(name, used, reserved, limit string) quota.Status {
	usage := &v1alpha1.Usage{Used: resource.MustParse(used), Reserved: resource.MustParse(reserved), Allocated: resource.MustParse(used)}
	usage.Allocated.Add(usage.Reserved)
	q := quota.Status{Name: name, Namespace: "etl", Ready: true, Limit: resource.MustParse(limit), Usage: usage}
	q.Exceeded = usage.Used.Cmp(q.Limit) > 0
	return q
}

func TestAQuotasLabelAndBar(t *testing.T) {
	for _, test := range []struct {
		used, reserved, limit, label string
		// The share, and where used, allocated and the limit end.
		want [4]float64
	}{
		{"290m", "0", "1", "Has room", [4]float64{29, 29, 29, 100}},
		{"1Gi", "512Mi", "2Gi", "Has room", [4]float64{50, 50, 75, 100}},
		{"89999", "0", "100k", "Has room", [4]float64{89, 90, 90, 100}},
		{"9", "0", "10", "Nearly full", [4]float64{90, 90, 90, 100}},
		{"16", "0", "16", "Full", [4]float64{100, 100, 100, 100}},
		{"0", "10", "10", "Full of reservations", [4]float64{0, 0, 100, 100}},
		{"20", "0", "10", "Exceeded", [4]float64{200, 100, 100, 50}},
		{"0", "0", "0", "None allowed", [4]float64{-1, 0, 0, 100}},
		{"3", "0", "0", "Exceeded", [4]float64{-1, 100, 100, 0}},
	} {
		row := newQuotaRow(now, counted("q", test.used, test.reserved, test.limit))
		if got := [4]float64{row.Share, row.UsedEnd, row.AllocatedEnd, row.LimitAt}; row.Label != test.label || got != test.want {
			t.Errorf("%v: got %s, %v", test, row.Label, got)
		}
	}
}

func TestQuotasOnThePage(t *testing.T) {
	uncounted := quota.Status{Name: "new", Limit: resource.MustParse("5"), Cause: "The quota is waiting"}
	unreadable, expiring := counted("garbled", "1", "0", "10"), counted("half", "5", "1", "10")
	unreadable.Unreadable, expiring.Enforcement = 1, v1alpha1.Audit
	expiring.Forecast = &v1alpha1.Forecast{Total: resource.MustParse("4"), Steps: []v1alpha1.ForecastStep{{At: metav1.NewTime(now.Add(3 * time.Hour)), Freed: resource.MustParse("1")}}}
	s := leader()
	s.Quota = []quota.Snapshot{{Quotas: []quota.Status{counted("empty", "0", "0", "10"), expiring, unreadable, uncounted}}}
	got := words(t, s)
	rest := got
	for _, want := range []string{
		"Fullest quota 50% etl/half", "new global Not ready unknown 5 0 The quota is waiting", "garbled Invalid values 10% 1 0 10",
		"half audit only Has room Expiry frees 1 in 3 h, and 4 in all 50% 5 1 10", "empty Has room 0% 0 0 10",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in: %s", want, got)
		}
	}
}

func TestTheForecastIsOfTheExpiryThatMakesRoom(t *testing.T) {
	steps := []v1alpha1.ForecastStep{{At: metav1.NewTime(now.Add(3 * time.Hour)), Freed: resource.MustParse("1")}, {At: metav1.NewTime(now.Add(9 * time.Hour)), Freed: resource.MustParse("4")}}
	for used, want := range map[string]string{
		"5":  "Expiry frees 1 in 3 h, and 4 in all",
		"10": "Expiry frees 1 in 3 h, which makes room, and 4 in all",
		"11": "Expiry frees 4 in 9 h, which makes room",
		"14": "Expiry frees only 4, which makes no room",
	} {
		q := counted("q", used, "0", "10")
		q.Forecast = &v1alpha1.Forecast{Total: resource.MustParse("4"), Steps: steps}
		if got := newQuotaRow(now, q).Forecast; got != want {
			t.Errorf("with %s used: %q", used, got)
		}
	}
}

func TestALimitOfZeroAndItsDenialsStayOnACrowdedPage(t *testing.T) {
	quotas := append(slices.Repeat([]quota.Status{counted("other", "5", "0", "10")}, 3*maxRows), counted("none", "0", "0", "0"))
	s := leader()
	s.Quota = []quota.Snapshot{{Quotas: quotas, Admissions: []quota.Admissions{{Namespace: "etl", Name: "none", ByResult: map[string]uint64{"denied": 7}}}}}
	if got := words(t, s); !strings.Contains(got, "none None allowed 0 0 0 7") {
		t.Errorf("got %.600s", got)
	}
}

func TestEachGroupHasItsRowItsDenialsAndWhatCanBeReclaimed(t *testing.T) {
	red, blue := counted("gpus", "8", "0", "8"), counted("gpus", "1", "0", "8")
	red.Group, blue.Group = "red", "blue"
	two := resource.MustParse("2")
	red.Forecast = &v1alpha1.Forecast{Total: two, Reclaimable: &two, Steps: []v1alpha1.ForecastStep{{At: metav1.NewTime(now.Add(day)), Freed: two}}}
	s := leader()
	s.Quota = []quota.Snapshot{{
		Quotas:     []quota.Status{blue, red},
		Admissions: []quota.Admissions{{Namespace: "etl", Name: "gpus", Group: "red", ByResult: map[string]uint64{"denied": 3}}},
	}}
	want := "gpus for red Full Expiry frees 2 in 24 h, which makes room. 2 can be reclaimed now 100% 8 0 8 3 etl/ gpus for blue Has room 12% 1 0 8 0"
	if got := words(t, s); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}
