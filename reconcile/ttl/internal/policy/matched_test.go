package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOnlyOurOwnStampOnThisVeryObjectCounts(t *testing.T) {
	p := policyOf(t, "ttl: [{name: idle, "+thing+", when: object.spec.size == 0, since: matched, after: 1h}]")
	// This is the stored format, as the first release with it wrote it.
	const stored = `{"version":1,"time":"2026-03-01T01:00:00Z","rule":"idle","tests":"2af9029d","uid":"u"}`
	if got := p.Rules[0].NewStamp("u", Floor(midnight.Add(time.Hour))); got != stored {
		t.Errorf("it writes %s", got)
	}
	const writer = "{manager: %s, fieldsV1: {'f:metadata': {'f:annotations': {'f:tidemark.dev/matched': {}}}}}"
	for name, c := range map[string]struct {
		old, new, manager string
		want              time.Duration
	}{
		"ours":             {manager: "tidemark", want: 2 * time.Hour},
		"untracked":        {want: 2 * time.Hour},
		"before creation":  {old: "2026-03-01", new: "2020-01-01", want: time.Hour},
		"rolled back":      {manager: "kubectl"},
		"copied":           {old: `"u"`, new: `"v"`},
		"of another rule":  {old: "idle", new: "other"},
		"of a later build": {old: `"version":1`, new: `"version":2`},
		"without a time":   {old: `"time"`, new: `"when"`},
		"cut short":        {old: "}"},
	} {
		fields := ""
		if c.manager != "" {
			fields = fmt.Sprintf(writer, c.manager)
		}
		object := objectOf(t, fmt.Sprintf("metadata: {uid: u, annotations: {%s: %q}, managedFields: [%s]}, spec: {size: 0}",
			MatchedKey, strings.Replace(stored, c.old, c.new, 1), fields))
		v, _ := p.Apply(p.Rules[0], object, midnight)
		if c.want == 0 && !v.AwaitsStamp() || c.want != 0 && v.Deadline != Floor(midnight.Add(c.want)) {
			t.Errorf("%s: %s, deadline %s", name, v.Reason(), v.Deadline)
		}
	}
}
