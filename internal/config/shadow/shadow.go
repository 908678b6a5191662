// Package shadow finds the earlier rule that takes all of a later one's objects, without comparing every pair.
package shadow

import (
	"fmt"
	"reflect"
	"unique"
)

// Match is a rule's kind and then its tests, each as interned text so that thousands of rules compare quickly.
type Match [11]unique.Handle[string]

var noTest unique.Handle[string]

// NewMatch takes up to ten tests, always in the same order. One with a zero value tests nothing.
func NewMatch(kind string, tests ...any) Match {
	m := Match{unique.Make(kind)}
	for i, test := range tests {
		if !reflect.ValueOf(test).IsZero() {
			m[i+1] = unique.Make(fmt.Sprint(test))
		}
	}
	return m
}

// Rules has the index of the first rule with each match.
type Rules map[Match]int

// Add takes in the next rule, and returns the first that matches all that it does: one that has only tests that it has, or itself.
func (r Rules) Add(m Match, index int) (first int) {
	if _, taken := r[m]; !taken {
		r[m] = index
	}
	wider := []Match{m}
	for test := 1; test < len(m); test++ {
		if m[test] == noTest {
			continue
		}
		for _, without := range wider {
			without[test] = noTest
			wider = append(wider, without)
		}
	}
	first = index
	for _, one := range wider {
		if earlier, found := r[one]; found {
			first = min(first, earlier)
		}
	}
	return first
}
