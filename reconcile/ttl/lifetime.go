package ttl

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// The annotations that set a time.
const (
	expiresKey = "tidemark.dev/expires"
	ttlKey     = "tidemark.dev/ttl"
	renewedKey = "tidemark.dev/renewed-at"
)

// source is where a TTL was written.
type source uint8

const (
	fromAfter source = iota
	fromField
	fromTTL
	fromExpires
	fromJanitorTTL
	fromJanitorExpires
	fromTTLController
	fromKyvernoTTL
	fromKyvernoTime
)

var sourceNames = [...]string{
	fromAfter: "the rule", fromTTL: ttlKey, fromExpires: expiresKey,
	fromJanitorTTL: janitorTTLKey, fromJanitorExpires: janitorExpiresKey, fromTTLController: controllerTTLKey,
	fromKyvernoTTL: kyvernoTTLKey, fromKyvernoTime: kyvernoTTLKey,
}

func (s source) namesTime() bool {
	return s == fromExpires || s == fromJanitorExpires || s == fromKyvernoTime
}

// ttlValue is one TTL: a time, or a length from the start of the clock.
type ttlValue struct {
	source source
	at     time.Time
	length time.Duration
	// notBefore is a later start that only this ttlValue has.
	notBefore time.Time
}

// lifetime is what the strongest source asks for. Only other tools' keys give several values.
type lifetime struct {
	values      []ttlValue
	renewed     time.Time
	propagation *config.Propagation
}

// lifetime reads all the values that the rule honours, so that a bad one never lets a weaker one decide.
func (p *policy) lifetime(r *compiledRule, object *kube.Object, now time.Time) (life lifetime, err error) {
	read := &reader{}
	read.misspeltKeys(object, r.Overrides)
	var expires, ttl, others []ttlValue
	if r.Overrides {
		expires = read.moment(object.Annotations, fromExpires, times.ParseTime)
		ttl = read.length(object.Annotations, fromTTL, times.ParseDuration)
		life.renewed, _ = value(read, object.Annotations, renewedKey, times.ParseTime)
		life.propagation = read.kyvernoPropagation(p.compat, object)
		if expires == nil && ttl == nil {
			others = read.otherTools(p.compat, object)
		}
	}
	field := read.field(r.AfterField, object)
	if read.err != nil {
		return life, read.err
	}
	if key := renewedAfter(now.Add(times.Day), life.renewed, others); key != "" && r.MaxAfter != nil {
		return life, fmt.Errorf("%s is in the future, which would get round maxAfter; write the time of the renewal", key)
	}
	for _, life.values = range [][]ttlValue{expires, ttl, others, field} {
		if life.values != nil {
			return life, nil
		}
	}
	if r.After != nil {
		life.values = []ttlValue{{source: fromAfter, length: time.Duration(*r.After)}}
	}
	return life, nil
}

// renewedAfter is the key, if any, that restarts a clock later than limit.
func renewedAfter(limit, renewed time.Time, others []ttlValue) string {
	switch {
	case renewed.After(limit):
		return renewedKey
	case slices.ContainsFunc(others, func(t ttlValue) bool { return t.source == fromTTLController && t.notBefore.After(limit) }):
		return controllerRefreshKey
	}
	return ""
}

// settle gives the verdict the latest deadline of the values, within the rule's cap.
func (l lifetime) settle(v *verdict, since time.Time) {
	const never = instant(math.MaxInt64)
	start := later(since, l.renewed)
	for _, t := range l.values {
		from, deadline := later(start, t.notBefore), never
		if t.source.namesTime() {
			deadline = ceil(later(t.at, since))
		} else if t.length != times.Forever {
			deadline = ceil(from.Add(t.length))
		}
		if deadline > v.deadline {
			v.start, v.deadline, v.source = ceil(from), deadline, t.source
		}
	}
	if limit := v.rule.MaxAfter; limit != nil && time.Duration(*limit) != times.Forever {
		if last := ceil(v.start.time().Add(time.Duration(*limit))); last < v.deadline {
			v.deadline, v.capped = last, true
		}
	}
	if v.state = scheduled; l.propagation != nil {
		v.propagation = propagation(slices.Index(propagations, *l.propagation))
	}
	if v.deadline == never {
		v.state, v.deadline = immortal, 0
	}
}

// reader reads values from an object, and remembers the first that it cannot.
type reader struct{ err error }

func (r *reader) fail(where string, err error) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %w", where, err)
	}
}

func value[T any](r *reader, metadata map[string]string, key string, parse func(string) (T, error)) (parsed T, present bool) {
	text, present := metadata[key]
	if present {
		var err error
		if parsed, err = parse(text); err != nil {
			r.fail(fmt.Sprintf("%s is %.64q", key, text), err)
		}
	}
	return parsed, present
}

func (r *reader) moment(metadata map[string]string, from source, parse func(string) (time.Time, error)) []ttlValue {
	if at, present := value(r, metadata, sourceNames[from], parse); present {
		return []ttlValue{{source: from, at: at}}
	}
	return nil
}

func (r *reader) length(metadata map[string]string, from source, parse func(string) (time.Duration, error)) []ttlValue {
	if length, present := value(r, metadata, sourceNames[from], parse); present {
		return []ttlValue{{source: from, length: length}}
	}
	return nil
}

// field reads afterField: a number of seconds, or a duration.
func (r *reader) field(path *config.Path, object *kube.Object) []ttlValue {
	if path == nil {
		return nil
	}
	values, err := valuesAt(object, path)
	if err == nil && len(values) == 0 {
		return nil
	}
	var length time.Duration
	if err == nil {
		length, err = secondsOrDuration(values)
	}
	if err != nil {
		r.fail(path.String(), err)
	}
	return []ttlValue{{source: fromField, length: length}}
}

func secondsOrDuration(values []any) (time.Duration, error) {
	if len(values) > 1 {
		return 0, errors.New("it finds several values; point afterField at one")
	}
	switch value := values[0].(type) {
	case int64:
		return times.ParseDuration(strconv.FormatInt(value, 10) + "s")
	case float64:
		return times.ParseDuration(strconv.FormatFloat(value, 'f', -1, 64) + "s")
	case string:
		if _, err := strconv.ParseUint(value, 10, 64); err == nil {
			value += "s"
		}
		return times.ParseDuration(value)
	default:
		return 0, errors.New("it is neither a number of seconds nor a duration like 1d12h")
	}
}

const keyPrefix = ownGroup + "/"

// ownKeys are the keys that people write on objects, without their prefix.
var ownKeys = []string{
	kube.KeepKey[len(keyPrefix):], ttlKey[len(keyPrefix):], expiresKey[len(keyPrefix):], renewedKey[len(keyPrefix):],
}

// misspeltKeys fails on one of our keys that is misspelt, or is a label where an annotation is read.
// Ignoring it would delete by the rule an object that someone meant to keep for longer.
func (r *reader) misspeltKeys(object *kube.Object, overrides bool) {
	var problems []string
	inspect := func(metadata map[string]string, labels bool) {
		for key := range metadata {
			name, ours := strings.CutPrefix(key, keyPrefix)
			if !ours || key == kube.KeepKey {
				continue
			}
			switch meant := keyPrefix + suggest.Nearest(name, ownKeys); {
			case meant == keyPrefix || meant != kube.KeepKey && !overrides:
			case meant != key:
				problems = append(problems, fmt.Sprintf("%s is not a key; did you mean %s?", key, meant))
			case labels && object.Annotations[key] == "":
				problems = append(problems, key+" "+misplacedLabel)
			}
		}
	}
	inspect(object.Labels, true)
	inspect(object.Annotations, false)
	if problems != nil && r.err == nil {
		r.err = errors.New(slices.Min(problems))
	}
}
