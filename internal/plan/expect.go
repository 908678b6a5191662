package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/times"
)

// none is the expected state of an object that no rule would delete.
const none State = "none"

// Expectation is one line of a test of rules.
type Expectation struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	// Rule and Deadline are checked if they are given.
	Rule     string `json:"rule"`
	Deadline string `json:"deadline"`
}

func (e Expectation) String() string {
	return Printable(e.Kind + " " + strings.TrimPrefix(e.Namespace+"/"+e.Name, "/"))
}

func ParseExpectations(file string, data []byte) (all []Expectation, _ error) {
	const form = "write a list of items such as {kind: Job, namespace: etl, name: load, state: due}"
	err := manifest.EachValue(file, data, func(v manifest.Value) error {
		var list []Expectation
		strict := json.NewDecoder(bytes.NewReader(v.JSON))
		strict.DisallowUnknownFields()
		if err := strict.Decode(&list); err != nil {
			return fmt.Errorf("%d: %w; %s", v.Line, err, form)
		}
		all = append(all, list...)
		return nil
	})
	if err != nil || len(all) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s: it expects nothing; %s", file, form))
	}
	states := []State{Due, Scheduled, Waiting, Held, Invalid, none}
	for i, e := range all {
		if e.Kind == "" || e.Name == "" || !slices.Contains(states, e.State) {
			return nil, fmt.Errorf("%s: item %d needs a kind, a name, and a state that is one of %s", file, i+1, states)
		}
		if e.Deadline != "" {
			deadline, err := times.ParseTime(e.Deadline)
			if err != nil {
				return nil, fmt.Errorf("%s: item %d: deadline: %w", file, i+1, err)
			}
			all[i].Deadline = stamp(deadline)
		}
	}
	return all, nil
}

// Check returns an error with a line for each expectation that the plan does not meet.
func (p *Plan) Check(expected []Expectation) error {
	var unmet []error
	items := map[Identity]Item{}
	for _, item := range p.Items {
		items[item.Identity()] = item
	}
	for _, e := range expected {
		item := items[Identity{"", e.Kind, e.Namespace, e.Name}]
		for _, c := range [][3]string{
			{"state", string(e.State), string(cmp.Or(item.State, none))}, {"rule", e.Rule, item.Rule}, {"deadline", e.Deadline, stamp(item.Deadline)},
		} {
			if c[1] != "" && c[1] != c[2] {
				why := cmp.Or(item.Reason, "no rule gives it a deadline")
				unmet = append(unmet, errors.New(Printable(fmt.Sprintf("%s: its %s is %s, not %s (%s)", e, c[0], cmp.Or(c[2], "none"), c[1], why))))
				break
			}
		}
	}
	return errors.Join(unmet...)
}
