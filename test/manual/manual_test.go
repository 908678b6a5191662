package manual

import (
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
	pages := Pages(t)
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
