package manual

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// Tests run the examples, so the page must show no other rules.
func TestEachRecipeQuotesAnExampleThatItLinksTo(t *testing.T) {
	link := regexp.MustCompile(`\]\(\.\./(examples/[^)]+\.yaml)\)`)
	for _, recipe := range strings.Split(rig.ReadFile(t, rig.Root(t, "docs", "recipes.md")), "\n## ")[1:] {
		title, _, _ := strings.Cut(recipe, "\n")
		links := link.FindAllStringSubmatch(recipe, -1)
		for _, quoted := range Blocks(recipe, "yaml") {
			ofAnotherTool := strings.HasPrefix(quoted, "rules:") || strings.HasPrefix(quoted, "apiVersion: kyverno.io/")
			has := func(l []string) bool { return strings.Contains(rig.ReadFile(t, rig.Root(t, l[1])), quoted) }
			if !ofAnotherTool && !slices.ContainsFunc(links, has) {
				t.Errorf("%s shows what none of its examples has:\n%s", title, quoted)
			}
		}
	}
}
