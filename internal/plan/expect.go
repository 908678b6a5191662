package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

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

// ParseExpectations reads a YAML list of them.
func ParseExpectations(text []byte) (all []Expectation, _ error) {
	const form = "write a list of items such as {kind: Job, namespace: etl, name: load, state: due}"
	if err := manifest.CheckYAML(text); err != nil {
		return nil, fmt.Errorf("%w; %s", err, form)
	}
	if err := yaml.UnmarshalStrict(text, &all); err != nil {
		return nil, fmt.Errorf("%w; %s", err, form)
	}
	if len(all) == 0 {
		return nil, errors.New("it expects nothing; " + form)
	}
	states := []State{Due, Scheduled, Waiting, Held, Invalid, none}
	for i, e := range all {
		if e.Kind == "" || e.Name == "" || !slices.Contains(states, e.State) {
			return nil, fmt.Errorf("item %d needs a kind, a name, and a state that is one of %s", i+1, states)
		}
		if e.Deadline != "" {
			deadline, err := times.ParseTime(e.Deadline)
			if err != nil {
				return nil, fmt.Errorf("item %d: deadline: %w", i+1, err)
			}
			all[i].Deadline = stamp(deadline)
		}
	}
	return all, nil
}

// Check returns an error with a line for each expectation that the plan does not meet.
func (p *Plan) Check(expected []Expectation) (unmet error) {
	items := map[identity]Item{}
	for _, item := range p.Items {
		items[item.identity()] = item
	}
	for _, e := range expected {
		item := items[identity{"", e.Kind, e.Namespace, e.Name}]
		for _, c := range [][3]string{
			{"state", string(e.State), string(cmp.Or(item.State, none))}, {"rule", e.Rule, item.Rule}, {"deadline", e.Deadline, stamp(item.Deadline)},
		} {
			if c[1] != "" && c[1] != c[2] {
				why := cmp.Or(item.Reason, "no rule gives it a deadline")
				unmet = errors.Join(unmet, errors.New(Printable(fmt.Sprintf("%s: its %s is %s, not %s (%s)", e, c[0], cmp.Or(c[2], "none"), c[1], why))))
				break
			}
		}
	}
	return unmet
}
