package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

var errNoTime = errors.New("it is not a time; make it a string like 2026-12-31T18:00:00Z")

// Clock returns the moment from which the rule counts, which is zero until it has come.
func (r *Rule) Clock(object *kube.Object) (outcome kinds.Outcome, at time.Time, err error) {
	switch since := r.Since; {
	case r.Preset != nil:
		return r.Preset.Finish(object)
	case since.Matched:
		at = r.matchedAt(object)
	case since.Conditions != nil:
		at, err = conditionTime(object, since.Conditions)
	case since.Field != nil:
		at, err = fieldTime(object, since)
	case since.CEL != nil:
		at, err = celTime(object, since.CEL)
	case since.Annotation != "":
		at, err = readTime(object.Annotations[string(since.Annotation)], since.Layout)
	case since.Label != "":
		at, err = readTime(object.Labels[string(since.Label)], since.Layout)
	default:
		at, err = times.Plausible(object.Created)
	}
	if err != nil {
		return "", time.Time{}, fmt.Errorf("%s: %w", r.ClockName(), err)
	}
	return "", at, nil
}

func (r *Rule) ClockName() string {
	switch since := r.Since; {
	case r.revisions() != nil:
		return r.revisions().Clock
	case r.Preset != nil:
		return "its finish"
	case r.Unused:
		return "when it became unused"
	case since.Matched:
		return "when the rule began to match"
	case since.Activity != nil:
		return "its last activity"
	case since.Conditions != nil:
		names := make([]string, len(since.Conditions))
		for i, condition := range since.Conditions {
			names[i] = condition.String()
		}
		return "condition " + strings.Join(names, " or ")
	case since.Field != nil:
		return since.Field.String()
	case since.CEL != nil:
		return "since.cel"
	case since.Annotation != "":
		return "annotation " + string(since.Annotation)
	case since.Label != "":
		return "label " + string(since.Label)
	}
	return "its creation"
}

type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

func ConditionsOf(object *kube.Object) ([]Condition, error) {
	var status struct {
		Conditions []Condition `json:"conditions"`
	}
	err := object.DecodeField("status", &status)
	return status.Conditions, err
}

// conditionTime is the latest transition among the wanted conditions that hold.
func conditionTime(object *kube.Object, wanted []config.StatusCondition) (latest time.Time, err error) {
	conditions, err := ConditionsOf(object)
	if err != nil {
		return latest, errors.New(".status.conditions is not a list of conditions; use since.field or since.cel")
	}
	for _, condition := range conditions {
		if !slices.Contains(wanted, config.StatusCondition{Type: condition.Type, Status: condition.Status}) {
			continue
		}
		at, err := times.ParseTime(condition.LastTransitionTime)
		if err != nil {
			return at, fmt.Errorf("lastTransitionTime: %w", err)
		}
		latest = times.Latest(latest, at)
	}
	return latest, nil
}

func fieldTime(object *kube.Object, since config.Since) (latest time.Time, err error) {
	values, err := ValuesAt(object, since.Field)
	for _, value := range values {
		text, ok := value.(string)
		if !ok {
			return latest, errNoTime
		}
		at, err := readTime(text, since.Layout)
		if err != nil || at.IsZero() {
			return at, err
		}
		latest = times.Latest(latest, at)
	}
	return latest, err
}

func celTime(object *kube.Object, moment *config.Moment) (time.Time, error) {
	content, err := object.Content()
	if err != nil {
		return time.Time{}, err
	}
	value, err := moment.Eval(content)
	if err != nil {
		return time.Time{}, err
	}
	switch value := value.(type) {
	case types.Null:
		return time.Time{}, nil
	case types.Timestamp:
		return times.Plausible(value.Time)
	case types.String:
		return readTime(string(value), "")
	}
	return time.Time{}, errNoTime
}

// readTime takes empty text for "not yet". A value in a coarse layout stands for a whole period,
// such as an hour, and the clock starts at its end.
func readTime(text string, layout config.Layout) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if layout == "" {
		return times.ParseTime(text)
	}
	at, err := time.ParseInLocation(string(layout), text, time.UTC)
	if err != nil {
		return time.Time{}, fmt.Errorf("it does not fit the layout %q; correct one of the two", layout)
	}
	// Go takes a zone that it knows only by its abbreviation for UTC, which in the Americas is hours early.
	if zone, _ := at.Zone(); strings.Contains(string(layout), "MST") && !strings.Contains(string(layout), "07") && zone != "UTC" && zone != "GMT" {
		return time.Time{}, errors.New("a zone's abbreviation is ambiguous; write the time in UTC, or with an offset")
	}
	return times.Plausible(at.Add(times.Resolution(string(layout))))
}

func ValuesAt(object *kube.Object, path *config.Path) ([]any, error) {
	content, err := object.Part(path.Field())
	if err != nil {
		return nil, err
	}
	return path.Values(content)
}
