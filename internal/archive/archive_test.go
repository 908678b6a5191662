package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newArchive(t *testing.T) *Archive {
	return openDirectory(t, filepath.Join(t.TempDir(), "new", "archive"))
}

func openDirectory(t *testing.T, path string) *Archive {
	a, err := Open(&config.Archive{Directory: path, Keep: config.Duration(times.Day)})
	must(t, err)
	return a
}

// storeSecret returns the key of the record, and the object.
func storeSecret(t *testing.T, a *Archive, name string, at time.Time) (string, map[string]any) {
	t.Helper()
	h := Header{Time: at, Cause: Cause{Rule: "r"}, APIVersion: "v1", Kind: "Secret", Resource: "secrets", Namespace: "etl", Name: name, UID: types.UID("uid-" + name)}
	object := map[string]any{
		"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"password": "hunter2"}, "big": int64(1<<60 + 1), "text": "<é\u2028>",
		"metadata": map[string]any{
			"namespace": "etl", "name": name, "uid": string(h.UID),
			"annotations": map[string]any{"example.org/last-applied": "hunter2", "tidemark.dev/ttl": "1h"},
		},
	}
	h.Redacted = a.recipients == nil
	body, err := json.Marshal(object)
	must(t, err)
	file, err := encode(h, body, a.recipients)
	must(t, err)
	key := newKey(&h)
	must(t, a.put(t.Context(), key, file))
	return key, object
}

// find returns the entries, and a line for each file that was skipped.
func find(t *testing.T, a *Archive, f Filter) (entries []Entry, skipped string) {
	t.Helper()
	entries, err := a.Find(t.Context(), f, func(err error) { skipped += err.Error() + "\n" })
	must(t, err)
	return entries, skipped
}

func TestASecretsDataIsWrittenOnlyEncrypted(t *testing.T) {
	right, _ := age.GenerateX25519Identity()
	wrong, _ := age.GenerateX25519Identity()
	for _, recipients := range [][]age.Recipient{nil, {right.Recipient()}} {
		a := newArchive(t)
		a.recipients = recipients
		key, stored := storeSecret(t, a, "db", noon)
		if file, _ := os.ReadFile(a.Locate(key)); bytes.Contains(file, []byte("hunter2")) {
			t.Errorf("the file has the data: %s", file)
		}
		entries, _ := find(t, a, Filter{})
		got, err := a.Object(t.Context(), entries[0], []age.Identity{wrong, right})
		must(t, err)
		if recipients == nil {
			if !entries[0].Redacted || got.Object["big"] != stored["big"] || got.GetAnnotations()["tidemark.dev/ttl"] != "1h" {
				t.Errorf("got %+v with %v", entries[0], got)
			}
			continue
		}
		if !reflect.DeepEqual(got.Object, stored) {
			t.Errorf("got %v", got)
		}
		for want, identities := range map[error][]age.Identity{ErrNoIdentity: nil, ErrWrongIdentity: {wrong}} {
			if _, err := a.Object(t.Context(), entries[0], identities); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}

func TestAPluginsRecipientIsRefusedForWhatItIs(t *testing.T) {
	const key = "age1yubikey1qwt50d05nh5vutpdzmlg5wn80xq5negm4uj9ghv0snvdd3yysf5yw3rhl3t"
	_, err := config.Parse("test.yaml", []byte("archive: {directory: /records, recipients: ["+key+"]}"))
	if err == nil || !strings.Contains(err.Error(), "plugin") || !strings.Contains(err.Error(), "age-keygen") {
		t.Errorf("got %v", err)
	}
}

func TestAnyNameIsStoredInsideTheArchiveAndFoundAgain(t *testing.T) {
	a := newArchive(t)
	names := []string{"system:node", "system-node", "../../x", "..", `a\b`, "a\nb\x00", "日本語", "A", "a", strings.Repeat("n", 253), strings.Repeat("n", 252)}
	for _, name := range names {
		if key, _ := storeSecret(t, a, name, noon); !filepath.IsLocal(key) || strings.Count(key, "/") != 2 {
			t.Errorf("%q is at %q", name, key)
		}
	}
	for _, name := range names {
		if entries, skipped := find(t, a, Filter{Kind: "Secrets", Name: name}); len(entries) != 1 || entries[0].Name != name || skipped != "" {
			t.Errorf("%q: found %+v, and skipped %s", name, entries, skipped)
		}
	}
}

func TestABadFileIsNamedAndSkipped(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(file string) string { return strings.Replace(file, old, with, 1) }
	}
	for want, damage := range map[string]func(string) string{
		"cut short":        func(file string) string { return file[:len(file)/2] },
		"damaged":          func(string) string { return "" },
		"checksum":         replace("1h", "2h"),
		"newer Tidemark":   replace(`"tidemarkArchive": 1`, `"tidemarkArchive": 2`),
		"not a record":     func(string) string { return `{"kind": "Secret"}` },
		"larger than a re": func(string) string { return strings.Repeat(" ", maxRecordBytes+1) },
	} {
		a := newArchive(t)
		storeSecret(t, a, "good", noon)
		key, _ := storeSecret(t, a, "bad", noon)
		file, _ := os.ReadFile(a.Locate(key))
		must(t, os.WriteFile(a.Locate(key), []byte(damage(string(file))), 0o600))
		entries, skipped := find(t, a, Filter{})
		if len(entries) != 1 || entries[0].Name != "good" || !strings.HasPrefix(skipped, a.Locate(key)) || !strings.Contains(skipped, want) {
			t.Errorf("%s: found %+v, and skipped %s", want, entries, skipped)
		}
	}
}

// prune has no brake.
func prune(t *testing.T, a *Archive, now time.Time) (int, error) {
	log := slog.New(slog.DiscardHandler)
	guard := state.NewControl(state.Commands{}, log).Guard(state.ID{}, brake.Rule{Limits: brake.Limits{Off: true}}, state.Live, log)
	return a.Prune(t.Context(), deletion.New(nil, deletion.Options{}), guard, now)
}

func TestPruneTakesOnlyOldRecords(t *testing.T) {
	a := newArchive(t)
	if removed, err := prune(t, a, noon); removed != 0 || err != nil {
		t.Errorf("before the first record: %d, %v", removed, err)
	}
	oldest, _ := storeSecret(t, a, "oldest", noon.AddDate(0, 0, -9))
	storeSecret(t, a, "old", noon.Add(-2*time.Second))
	storeSecret(t, a, "young", noon)
	foreign := []string{"README", "2026-03-01/etl/notes.json", "2020-01-01/photo.jpg"}
	for _, key := range append(foreign, oldest+".partial") {
		must(t, a.put(t.Context(), key, nil))
	}
	if removed, err := prune(t, a, noon.Add(times.Day)); removed != 3 || err != nil {
		t.Errorf("removed %d, %v", removed, err)
	}
	entries, skipped := find(t, a, Filter{})
	if len(entries) != 1 || entries[0].Name != "young" || strings.Count(skipped, "not a record") != len(foreign) {
		t.Errorf("found %+v, and skipped %s", entries, skipped)
	}
	if _, err := os.Stat(a.Locate("2026-02-20")); err == nil {
		t.Error("an empty folder stays")
	}
	a.keep = times.Forever
	if removed, _ := prune(t, a, noon.AddDate(50, 0, 0)); removed > 0 {
		t.Error("forever has ended")
	}
}

func TestFilters(t *testing.T) {
	job := &Header{Time: noon, Cause: Cause{Rule: "r"}, Cluster: "eu", APIVersion: "batch/v1", Kind: "Job", Resource: "jobs", Namespace: "etl", Name: "x"}
	namespace := &Header{Time: noon, APIVersion: "v1", Kind: "Namespace", Resource: "namespaces", Name: "etl"}
	for f, want := range map[Filter][2]bool{
		{}:                                 {true, true},
		{Namespace: "etl"}:                 {true, true},
		{Namespace: "et"}:                  {false, false},
		{Kind: "jobs.batch", Name: "x"}:    {true, false},
		{Kind: "job.volcano.sh"}:           {false, false},
		{Kind: "ns", Name: "etl"}:          {false, true},
		{Rule: "r", Cluster: "eu"}:         {true, false},
		{Since: noon}:                      {true, true},
		{Since: noon.Add(time.Nanosecond)}: {false, false},
	} {
		for i, h := range []*Header{job, namespace} {
			key := newKey(h)
			if at, _ := timeOf(key); (f.mayMatch(key, at) && f.matches(h)) != want[i] {
				t.Errorf("%+v selects %s: want %t", f, h.Subject(), want[i])
			}
		}
	}
}

// The fixture was written by the daemon, with version 1 of the format. Never change it.
func TestStoredRecordsOpenWhole(t *testing.T) {
	a := openDirectory(t, "testdata/v1")
	keys, err := os.ReadFile("testdata/identity.txt")
	must(t, err)
	identities, err := age.ParseIdentities(bytes.NewReader(keys))
	must(t, err)
	entries, skipped := find(t, a, Filter{Namespace: "preview"})
	var got []string
	for _, e := range entries {
		object, err := a.Object(t.Context(), e, identities)
		must(t, err)
		got = append(got, fmt.Sprint(e.Rule, " ", e.Subject(), " ", e.Contents, " ", e.Redacted, " ", object.Object["data"]))
	}
	want := []string{
		"secrets Secret preview/plain 0 true <nil>", "previews Namespace preview 1 false <nil>", "previews Secret preview/db 0 false map[password:aHVudGVyMg==]",
	}
	if !slices.Equal(got, want) || skipped != "" {
		t.Errorf("got %q, and skipped %s", got, skipped)
	}
}

func FuzzDecode(f *testing.F) {
	files, _ := filepath.Glob("testdata/v1/*/*/*.json")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		if r, err := decode(bytes.NewReader(data)); err == nil {
			_, _ = r.object(nil)
		}
	})
}
