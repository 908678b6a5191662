package robustness

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/test/rig"
)

func TestCheckerTellsBadHistoriesFromGoodOnes(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC) }
	object := func(kind, uid, annotations, rest string) *rig.Object {
		return rig.Parse(t, "{apiVersion: v1, kind: %s, metadata: {uid: %s, creationTimestamp: %q, annotations: {%s}}, %s}",
			kind, uid, rig.Timestamp(at(0)), annotations, rest)
	}
	deletion := func(kind, annotations string, second int) []change {
		return []change{{object: object(kind, "a", annotations, ""), deleted: true, seen: at(second)}}
	}
	parcel := func(uid string, size int, deleted bool) change {
		return change{object: object("Parcel", uid, ttlKey+": 0s", fmt.Sprintf("spec: {size: %d}", size)), deleted: deleted, seen: at(1)}
	}
	loss := func(second int, absences ...absence) map[string]item {
		return map[string]item{"a": {missed: at(second), absences: absences}}
	}
	const tenSeconds = ttlKey + ": 10s"
	lagging := []skew{{from: at(5), until: at(30), lag: 5 * time.Second}}

	for name, c := range map[string]struct {
		history history
		want    string
	}{
		"on time":              {history{changes: deletion("ConfigMap", tenSeconds, 10)}, ""},
		"early":                {history{changes: deletion("ConfigMap", tenSeconds, 9)}, "1s early"},
		"kept":                 {history{changes: deletion("ConfigMap", tenSeconds+", "+keepKey+": x", 20)}, "no deadline"},
		"garbled":              {history{changes: deletion("ConfigMap", ttlKey+": soon", 20)}, "no deadline"},
		"unfinished":           {history{changes: deletion("Job", tenSeconds, 20)}, "no deadline"},
		"by the workload":      {history{changes: deletion("Job", "", 1), ownDeletions: map[types.UID]bool{"a": true}}, ""},
		"by its own clock":     {history{changes: deletion("ConfigMap", tenSeconds, 11), skews: lagging}, "4s early"},
		"by the server's":      {history{changes: deletion("ConfigMap", tenSeconds, 15), skews: lagging}, ""},
		"room reused":          {history{changes: []change{parcel("a", 120, false), parcel("a", 120, true), parcel("b", 120, false)}}, ""},
		"briefly over":         {history{changes: []change{parcel("a", 120, false), parcel("b", 1, false), parcel("a", 120, true)}}, "121 of 120"},
		"orphan removed":       {history{items: loss(3, absence{from: at(0)})}, ""},
		"live owner's data":    {history{items: loss(9)}, "never absent"},
		"within the grace":     {history{items: loss(2, absence{from: at(0)})}, "never absent"},
		"owner came back soon": {history{items: loss(9, absence{at(0), at(1)})}, "never absent"},
	} {
		err := checkSafety(c.history)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}

	overdue := history{changes: []change{{object: object("ConfigMap", "a", tenSeconds, "")}}}
	if checkExpired(overdue, at(11)) == nil || checkExpired(overdue, at(9)) != nil {
		t.Error("an object must count as left over from its deadline on, and not before")
	}
}
