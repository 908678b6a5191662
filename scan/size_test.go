package scan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// team has objects whose sizes vary about a median, the largest some ten times the smallest.
type team struct {
	namespace       string
	objects, median int
}

// scanTeams scans seeded reports, which are served in pages. It also returns the true bytes of each namespace.
func scanTeams(t *testing.T, seed uint64, requests int, teams ...team) (*Report, map[string]int64) {
	t.Helper()
	const group = "/apis/example.org/v1"
	random, truth, lists := rand.New(rand.NewPCG(seed, 0)), map[string]int64{}, map[string][]string{}
	objects := []string{"apiVersion: example.org/v1, kind: Report, metadata: {name: a, namespace: " + teams[0].namespace + "}"}
	for _, team := range teams {
		objects = append(objects, "apiVersion: v1, kind: Namespace, metadata: {name: "+team.namespace+"}")
		for i := range team.objects {
			results := strings.Repeat("x", int(float64(team.median)*math.Exp(0.5*random.NormFloat64())))
			item := fmt.Sprintf(`{"metadata":{"namespace":%q,"name":"r%05d"},"results":"%s"}`, team.namespace, i, results)
			truth[team.namespace] += int64(len(item))
			for _, path := range []string{group + "/reports", group + "/namespaces/" + team.namespace + "/reports"} {
				lists[path] = append(lists[path], item)
			}
		}
	}
	r, err := scanWithin(t, requests, func(u *url.URL) (int, string) {
		if !strings.HasSuffix(u.Path, "/reports") {
			return 0, ""
		}
		from, _ := strconv.Atoi(u.Query().Get("continue"))
		limit, _ := strconv.Atoi(u.Query().Get("limit"))
		items, metadata := lists[u.Path][from:], ""
		if len(items) > limit {
			items, metadata = items[:limit], fmt.Sprintf(`"continue":"%d","remainingItemCount":%d`, from+limit, len(items)-limit)
		}
		return http.StatusOK, `{"metadata":{` + metadata + `},"items":[` + strings.Join(items, ",") + "]}"
	}, objects...)
	if err != nil {
		t.Fatal(err)
	}
	return r, truth
}

func TestManySmallObjectsAreNotBlamedForAFewLargeOnes(t *testing.T) {
	r, truth := scanTeams(t, 0, 1000, team{"a", 600, 1000}, team{"b", 20, 500_000})
	want := []Total{{Name: "b", Amount: Amount{20, truth["b"]}}, {Name: "a", Amount: Amount{600, truth["a"]}}}
	if !slices.Equal(r.Namespaces, want) || r.Kinds[0].Estimated {
		t.Errorf("%+v, want %+v", r, want)
	}
}

func TestAKindBeyondTheBudgetIsSampledToWithinFifteenPercentInEachNamespace(t *testing.T) {
	teams := []team{{"a", 700, 200}, {"b-c", 6000, 100}, {"b", 3000, 1000}, {"d", 30, 20_000}, {"e", 2000, 300}}
	whole, _ := scanTeams(t, 0, 1000, teams...)
	for seed := range uint64(3) {
		// The reports take 24 pages, and get 14.
		budget := whole.Requests - 10
		r, truth := scanTeams(t, seed, budget, teams...)
		if r.Requests > budget || len(r.Namespaces) != len(teams) || !r.Kinds[0].Estimated || r.Kinds[0].Read > 5000 {
			t.Fatalf("within %d requests: %+v", budget, r)
		}
		for _, total := range r.Namespaces {
			if off := float64(total.Bytes)/float64(truth[total.Name]) - 1; math.Abs(off) > 0.15 || total.Estimated == (total.Name == "a") {
				t.Errorf("seed %d: %+v is off by %.2f", seed, total, off)
			}
		}
	}
}
