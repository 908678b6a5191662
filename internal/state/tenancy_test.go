package state

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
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

func TestTheLogAndTheStateSayHowManyOf4500NamespacesHadNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := kube.NewClient(kubetest.New(t, kinds.ConfigMaps).Config(), kube.ClientOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		c, store := NewControl(Commands{}, slog.New(slog.NewTextHandler(&log, nil))), Store{Client: client, Namespace: "own"}
		defer c.Follow(store, informer.New(client, kube.NewDiscovery(client)))()
		notes := map[string]Tenancy{}
		for i := range 4500 {
			notes[fmt.Sprintf("preview-of-team-%04d", i)] = Tenancy{Rules: "0a1b", Strict: true}
		}
		c.Remember("", &Tenants{Notes: notes})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		c.Record(ctx)
		stored, err := store.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		want := fmt.Sprintf("no room for the ExpiryRules of %d namespaces", len(notes)-len(stored.Tenancies[""]))
		if !strings.Contains(stored.Overflow(), want) || strings.Count(log.String(), want) != 1 {
			t.Errorf("want %q, but the state says %q and the log %q", want, stored.Overflow(), &log)
		}
	})
}

func TestOnlyTheNewestEditsAreStored(t *testing.T) {
	many := editTimes{}
	for i := range int64(2 * maxEdits) {
		many[fmt.Sprint(i)] = i
	}
	kept := editTimes{"0": 3 * maxEdits}.with(many)
	if len(kept) != maxEdits || kept["0"] != 3*maxEdits || kept[fmt.Sprint(2*maxEdits-1)] == 0 {
		t.Errorf("%d are kept, and the newest has %d", len(kept), kept["0"])
	}
}
