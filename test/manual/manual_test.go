package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, changelog := Pages(t), rig.Root(t, "CHANGELOG.md")
	pages[changelog] = rig.ReadFile(t, changelog)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), link[0])
			}
		}
	}
}

// Alerts, errors and comments name pages by their path in the repository.
func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	pages, named := Pages(t), 0
	rig.Must(t, filepath.WalkDir(rig.Root(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != rig.Root(t) && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !slices.Contains([]string{".go", ".yaml", ".txt", ".tpl", ".html", ".json"}, filepath.Ext(path)) {
			return err
		}
		for _, link := range regexp.MustCompile(`[^/](docs/[a-z-]+\.md)(?:#([a-z0-9-]+))?`).FindAllStringSubmatch(rig.ReadFile(t, path), -1) {
			named++
			if page, exists := pages[rig.Root(t, link[1])]; !exists || link[2] != "" && !slices.Contains(anchors(page), link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0][1:])
			}
		}
		return nil
	}))
	if named == 0 {
		t.Error("no link was found")
	}
}

func TestTheManualStaysShort(t *testing.T) {
	pages, words := Pages(t), 0
	for _, page := range pages {
		words += len(strings.Fields(page))
	}
	if len(pages) > 22 || words > 33_000 {
		t.Errorf("it has %d pages and %d words with the README; say each thing once", len(pages), words)
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme := rig.ReadFile(t, rig.Root(t, "README.md"))
	for path := range Pages(t) {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("%s is not listed", name)
		}
	}
}

func TestTheArchitecturePageMatchesTheTree(t *testing.T) {
	var listed []string
	for _, row := range Rows(rig.ReadFile(t, rig.Root(t, "docs", "architecture.md")), "Path") {
		listed = append(listed, Code(row[0])...)
	}
	for _, path := range listed {
		if _, err := os.Stat(rig.Root(t, path)); err != nil {
			t.Errorf("%s does not exist", path)
		}
	}
	for _, parent := range []string{"internal", "reconcile", "api"} {
		entries, err := os.ReadDir(rig.Root(t, parent))
		rig.Must(t, err)
		for _, entry := range entries {
			if path := parent + "/" + entry.Name(); !slices.Contains(listed, path) {
				t.Errorf("%s is not listed", path)
			}
		}
	}
}
