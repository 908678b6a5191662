package exec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/reconcile/external"
)

func list(t *testing.T, c config.Exec) (items []external.Item, err error) {
	err = New(&c, "fixed").List(t.Context(), func(item external.Item) { items = append(items, item) })
	return items, err
}

func listing(argv ...string) config.Exec {
	return config.Exec{List: argv, Timeout: config.Duration(time.Minute), OutputLimit: 1024}
}

func TestArgumentsReachTheProgramWithNoShellBetween(t *testing.T) {
	items, err := list(t, listing("printf", "%s", `{"items":[{"id":"$HOME; *","owner":{"name":"a"}},{"id":"b","owner":{"namespace":"n","name":"b","uid":"u"}}]}`))
	want := []external.Item{
		{ID: "$HOME; *", Owner: external.Owner{Namespace: "fixed", Name: "a"}},
		{ID: "b", Owner: external.Owner{Namespace: "n", Name: "b", UID: "u"}},
	}
	if err != nil || !slices.Equal(items, want) {
		t.Errorf("got %+v, %v", items, err)
	}
}

func TestAListThatIsNotWholeAndExactIsAnError(t *testing.T) {
	for want, argv := range map[string][]string{
		"printed nothing":        {"true"},
		"missing or null":        {"echo", "{}"},
		"unexpected EOF":         {"echo", `{"items":[{"id":"a","owner":{"name":"a"}}`},
		"more follows":           {"echo", `{"items":[]} {"items":[]}`},
		`unknown field "ns"`:     {"echo", `{"items":[{"id":"a","owner":{"ns":"n","name":"a"}}]}`},
		"must print one object":  {"echo", "[]"},
		"exit status 3: no luck": {"sh", "-c", `echo '{"items":[]}'; echo no luck >&2; exit 3`},
		"more than 1024 bytes":   {"yes"},
		"not found":              {"tidemark-no-such-program"},
	} {
		if items, err := list(t, listing(argv...)); err == nil || !strings.Contains(err.Error(), want) || items != nil {
			t.Errorf("%q: got %v, %v, want %q", argv, items, err, want)
		}
	}
}

func TestATimeoutEndsTheCommandAndItsChildren(t *testing.T) {
	late := filepath.Join(t.TempDir(), "late")
	c := listing("sh", "-c", `(sleep 3; touch "$0") & wait`, late)
	c.Timeout = config.Duration(200 * time.Millisecond)
	// A child that lived on would hold the pipe open, and so finish before List returns.
	if _, err := list(t, c); err == nil || !strings.Contains(err.Error(), "no answer within 200ms") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(late); err == nil {
		t.Error("the child lived on")
	}
}

func TestEachCommandGetsOneLineOfJSON(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	c := listing()
	c.Delete, c.Ensure, c.WriteMarker = []string{"tee", "-a", log}, []string{"tee", "-a", log}, []string{"tee", "-a", log}
	c.ReadMarker = []string{"echo"}
	p, owner := New(&c, "fixed"), external.Owner{Namespace: "n", Name: "a", UID: "u"}
	data, err := p.(external.Marker).ReadMarker(t.Context())
	for _, err := range []error{
		err,
		p.Delete(t.Context(), external.Item{ID: "x", Owner: owner}),
		p.(external.Ensurer).Ensure(t.Context(), owner),
		p.(external.Marker).WriteMarker(t.Context(), []byte(`{"version":1}`)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	got, _ := os.ReadFile(log)
	if want := `{"id":"x","owner":{"namespace":"n","name":"a","uid":"u"}}
{"owner":{"namespace":"n","name":"a","uid":"u"}}
{"version":1}
`; string(got) != want || data != nil {
		t.Errorf("the commands got:\n%s\nand the marker is %q", got, data)
	}
}

func TestAProviderOffersOnlyWhatItHasCommandsFor(t *testing.T) {
	for _, c := range []config.Exec{{}, {Ensure: []string{"true"}}, {ReadMarker: []string{"true"}}} {
		_, ensures := New(&c, "fixed").(external.Ensurer)
		_, marks := New(&c, "fixed").(external.Marker)
		if ensures != (c.Ensure != nil) || marks != (c.ReadMarker != nil) {
			t.Errorf("%+v: ensures is %t, marks is %t", c, ensures, marks)
		}
	}
}
