package state

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestStoredTenanciesOpenAndAreWrittenTheSame(t *testing.T) {
	const stored = `{"eu":{"team-a":{"rules":"0a1b 2c3d","limit":100},"team-b":{"halted":"2026-03-01T00:11:00Z"}}}`
	s, err := parseState(map[string]string{"version": "1", "expiryRules": stored})
	want := Tenancies{"eu": {"team-a": {Rules: "0a1b 2c3d", Limit: 100}, "team-b": {Halted: time.Date(2026, 3, 1, 0, 11, 0, 0, time.UTC)}}}
	if err != nil || !reflect.DeepEqual(s.Tenancies, want) || s.over(nil)["expiryRules"] != stored {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestTenantsCannotFillTheState(t *testing.T) {
	many := map[string]Tenancy{"zz": {Halted: time.Now()}}
	for i := range 20_000 {
		many[fmt.Sprint("team-", i)] = Tenancy{Rules: "0a1b 2c3d", Limit: 100}
	}
	kept, leftOut := Tenancies{"left": {"a": {Limit: 1}}, "eu": {"old": {Limit: 1}}}.with(map[string]Tenants{"us": {Notes: many}, "left": {}})
	if size := len(toJSON(kept)); size > maxTenancyBytes+100 || kept["us"]["zz"].Halted.IsZero() || len(kept["eu"]) != 1 || kept["left"] != nil {
		t.Errorf("%d bytes for %d clusters", size, len(kept))
	}
	read, err := parseState((&State{Tenancies: kept, LeftOut: leftOut}).over(nil))
	if want := fmt.Sprintf("of %d namespaces", len(many)-len(kept["us"])); err != nil || !strings.Contains(read.Overflow(), want) {
		t.Errorf("the state does not tell %q: %v", want, err)
	}
}
