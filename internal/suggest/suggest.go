// Package suggest finds the word that a misspelt one was meant to be.
package suggest

import "strings"

// Nearest is the known word that is closest to word, or "" if none is close.
func Nearest(word string, known []string) string {
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, candidate := range known {
		if max(len(candidate)-len(word), len(word)-len(candidate)) >= bestDistance {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < bestDistance && 2*d <= len(candidate) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Kind is the fix for a name that is none of a cluster's kinds.
func Kind(name string, kinds []string) string {
	if nearest := Nearest(name, kinds); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "see `kubectl api-resources`"
}

// Among is the fix for a word that is not one of known: the nearest, or else all of them.
func Among(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return `did you mean "` + nearest + `"?`
	}
	return "use one of " + strings.Join(known, ", ")
}

// distance is the number of bytes to insert, remove, replace or swap with the next to turn a into b.
func distance(a, b string) int {
	var earlier, last []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			default:
				row[j] = 1 + min(last[j-1], last[j], row[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], 1+earlier[j-2])
				}
			}
		}
		earlier, last = last, row
	}
	return last[len(b)]
}
