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
		q := counted("q", test.used, test.reserved, test.limit)
		row := quotaRow(now, q)
		share := sharesOf(q).used
		if got := [4]float64{share, row.Bar.Used, row.Bar.Allocated, row.Bar.Limit}; row.Label != test.label || got != test.want {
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
	s.Quotas = []quota.Status{counted("empty", "0", "0", "10"), expiring, unreadable, uncounted}
	got := words(t, s)
	rest := got
	for _, want := range []string{
		"Fullest quota 50% etl/half", "new global Not ready unknown 5 The quota is waiting", "garbled Invalid values 10% 1 0 10",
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
		if got := quotaRow(now, q).Detail; got != want {
			t.Errorf("with %s used: %q", used, got)
		}
	}
}

func TestALimitOfZeroStaysOnACrowdedPage(t *testing.T) {
	s := leader()
	s.Quotas = append(slices.Repeat([]quota.Status{counted("other", "5", "0", "10")}, 3*maxRows), counted("none", "0", "0", "0"))
	if got := words(t, s); !strings.Contains(got, "none None allowed 0 0 0") {
		t.Errorf("got %.600s", got)
	}
}

func TestAQuotaThatRejectsComesFirstAmong309(t *testing.T) {
	const finding = "is 5Gi too much. "
	for want, change := range map[string]func(*quota.Rejection){
		finding + "It will fit at 2026-03-01 15:00:00 UTC (in 3 h)": func(r *quota.Rejection) { r.FitsAt = now.Add(3 * time.Hour) },
		finding + "No expiry makes room":                            func(*quota.Rejection) {},
		finding + "Reclaiming can make room":                        func(r *quota.Rejection) { r.Reclaims = true },
		"attention etl/other Exceeded":                              func(r *quota.Rejection) { r.Short = resource.Quantity{} },
		"attention etl/other Exceeded ":                             func(r *quota.Rejection) { r.At = now.Add(-time.Hour) },
	} {
		q := counted("claims", "7Gi", "0", "10Gi")
		q.Rejection = &quota.Rejection{At: now.Add(-time.Minute), Requested: resource.MustParse("8Gi"), Short: resource.MustParse("5Gi")}
		change(q.Rejection)
		s := leader()
		s.Quotas = append(slices.Repeat([]quota.Status{counted("other", "11", "0", "10")}, 308), q)
		got := words(t, s)
		first := strings.Contains(got, "attention etl/claims Rejecting") && strings.Contains(got, "Last rejection etl/ claims Rejecting")
		if !strings.Contains(got, want) || first != strings.HasPrefix(want, finding) {
			t.Errorf("%q is missing from %.900s", want, got)
		}
	}
}

func TestQuotasThatOnlyWarnTakeOnePlaceInTheBanner(t *testing.T) {
	s, lenient := leader(), counted("trial", "20", "0", "10")
	lenient.Enforcement = v1alpha1.Warn
	s.Quotas = append(slices.Repeat([]quota.Status{lenient}, 20), counted("real", "9", "0", "10"))
	if got := words(t, s); !strings.Contains(got, "2 things need attention etl/trial Exceeded and 19 more for the same cause etl/real Nearly full") {
		t.Errorf("got %.600s", got)
	}
}

func TestAnOverrideShowsBothLimitsAndUsageIsInTheirUnit(t *testing.T) {
	s, q := leader(), counted("q", "3647483648", "0", "4Gi")
	q.UsualLimit, q.LimitUntil = new(resource.MustParse("10Gi")), now.Add(20*time.Minute)
	s.Quotas = []quota.Status{q}
	want := "3.4Gi 0 4Gi An override sets the limit to 4Gi, in place of 10Gi, until 2026-03-01 12:20:00 UTC (in 20 min)."
	if got := words(t, s); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestEachGroupHasItsRowItsRejectionAndWhatCanBeReclaimed(t *testing.T) {
	red, blue := counted("gpus", "8", "0", "8"), counted("gpus", "1", "0", "8")
	red.Group, blue.Group, red.Rejection = "red", "blue", &quota.Rejection{At: now.Add(-time.Hour)}
	two := resource.MustParse("2")
	red.Forecast = &v1alpha1.Forecast{Total: two, Reclaimable: &two, Steps: []v1alpha1.ForecastStep{{At: metav1.NewTime(now.Add(day)), Freed: two}}}
	s := leader()
	s.Quotas = []quota.Status{blue, red}
	want := "gpus for red Full Expiry frees 2 in 24 h, which makes room. 2 can be reclaimed now 100% 8 0 8 60 min ago etl/ gpus for blue Has room 12% 1 0 8"
	if got := words(t, s); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}
