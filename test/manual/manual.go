// Package manual reads the README and the docs, for the tests that hold them to the code.
package manual

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/test/rig"
)

// Pages maps the path of each page to its text.
func Pages(t rig.T) map[string]string {
	paths, err := filepath.Glob(rig.Root(t, "docs", "*.md"))
	rig.Must(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, rig.Root(t, "README.md")) {
		pages[path] = rig.ReadFile(t, path)
	}
	return pages
}

var (
	block = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	code  = regexp.MustCompile("`([^`\n]+)`")
)

// Blocks returns a page's code blocks in one language.
func Blocks(page, language string) (blocks []string) {
	for _, match := range block.FindAllStringSubmatch(page, -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// Code returns what stands in backticks in the running text.
func Code(text string) (spans []string) {
	for _, match := range code.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// Rows returns the cells of every row in the tables whose first column has this title.
func Rows(page, title string) (rows [][]string) {
	inside := false
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		if len(cells) < 3 || cells[0] != "" {
			inside = false
			continue
		}
		cells = cells[1 : len(cells)-1]
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if inside && !strings.HasPrefix(cells[0], "---") {
			rows = append(rows, cells)
		}
		inside = inside || cells[0] == title
	}
	return rows
}
