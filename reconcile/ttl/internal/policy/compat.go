package policy

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Other tools' keys. Each is read by its own tool's grammar and no wider one: a value that the tool
// ignored must not start to delete on the day of the switch.
const (
	janitorTTLKey         = "janitor/ttl"
	janitorExpiresKey     = "janitor/expires"
	controllerTTLKey      = "k8s-ttl-controller.twin.sh/ttl"
	controllerRefreshKey  = "k8s-ttl-controller.twin.sh/refreshed-at"
	kyvernoTTLKey         = "cleanup.kyverno.io/ttl"
	kyvernoPropagationKey = "cleanup.kyverno.io/propagation-policy"
)

var (
	janitorDuration  = regexp.MustCompile(`^\d+[smhdw]$`)
	extendedDuration = regexp.MustCompile(`^(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$`)
	// Kyverno takes only whole numbers once days or weeks are involved.
	wholeDuration = regexp.MustCompile(`^(\d+(ns|us|ms|s|m|h|d|w))+$`)

	janitorTime = inLayouts("2006-01-02T15:04:05Z", "2006-01-02T15:04", "2006-01-02")
	refreshTime = inLayouts(time.RFC3339)
	kyvernoTime = inLayouts("2006-01-02T150405Z", "2006-01-02")
)

func (r *reader) otherTools(tools []config.Tool, object *kube.Object) (values []ttlValue) {
	for _, tool := range tools {
		switch tool {
		case config.KubeJanitor:
			r.annotationsOnly(object, janitorTTLKey, janitorExpiresKey)
			values = append(values, r.length(object.Annotations, fromJanitorTTL, janitorTTL)...)
			values = append(values, r.moment(object.Annotations, fromJanitorExpires, janitorTime)...)
		case config.TTLController:
			r.annotationsOnly(object, controllerTTLKey, controllerRefreshKey)
			for _, t := range r.length(object.Annotations, fromTTLController, controllerTTL) {
				t.notBefore, _ = value(r, object.Annotations, controllerRefreshKey, refreshTime)
				values = append(values, t)
			}
		case config.Kyverno:
			r.misplaced(kyvernoTTLKey, object.Annotations, object.Labels, "is an annotation, where it is not read; make it a label")
			if t, present := value(r, object.Labels, kyvernoTTLKey, kyvernoTTL); present {
				values = append(values, t)
			}
		}
	}
	// All three count from creation, which a rule's own clock may precede.
	for i := range values {
		values[i].notBefore = times.Latest(values[i].notBefore, object.Created)
	}
	return values
}

func (r *reader) annotationsOnly(object *kube.Object, keys ...string) {
	for _, key := range keys {
		r.misplaced(key, object.Labels, object.Annotations, misplacedLabel)
	}
}

const misplacedLabel = "is a label, where it is not read; make it an annotation"

// misplaced fails on a key in the wrong place, unless the right one has it too.
func (r *reader) misplaced(key string, wrong, right map[string]string, problem string) {
	if _, present := wrong[key]; present && right[key] == "" {
		r.fail(errors.New(key + " " + problem))
	}
}

func janitorTTL(text string) (time.Duration, error) {
	if !janitorDuration.MatchString(text) && !strings.EqualFold(text, "forever") {
		return 0, errors.New("kube-janitor takes digits and one of s, m, h, d and w, or forever")
	}
	length, err := times.ParseDuration(text)
	if err == nil && length == 0 {
		return times.Forever, nil // kube-janitor never deletes by a TTL of 0.
	}
	return length, err
}

func controllerTTL(text string) (time.Duration, error) {
	if !extendedDuration.MatchString(text) {
		return 0, errors.New("k8s-ttl-controller takes a duration like 1h30m or 1.5d")
	}
	return times.ParseDuration(text)
}

func kyvernoTTL(text string) (ttlValue, error) {
	if wholeDuration.MatchString(text) || extendedDuration.MatchString(text) && !strings.ContainsAny(text, "dw") {
		length, err := times.ParseDuration(text)
		return ttlValue{source: fromKyvernoTTL, length: length}, err
	}
	at, err := kyvernoTime(text)
	if err != nil {
		err = errors.New("write a duration like 2h or 7d, or a time like 2026-12-31T180000Z or 2026-12-31")
	}
	return ttlValue{source: fromKyvernoTime, at: at}, err
}

// kyvernoPropagation is the policy of an object that carries Kyverno's label.
func (r *reader) kyvernoPropagation(tools []config.Tool, object *kube.Object) *config.Propagation {
	if _, labelled := object.Labels[kyvernoTTLKey]; !labelled || !slices.Contains(tools, config.Kyverno) {
		return nil
	}
	r.annotationsOnly(object, kyvernoPropagationKey)
	propagation, _ := value(r, object.Annotations, kyvernoPropagationKey, func(text string) (*config.Propagation, error) {
		if text == "" {
			return nil, nil
		}
		parsed := new(config.Propagation)
		return parsed, parsed.UnmarshalText([]byte(text))
	})
	return propagation
}

func inLayouts(layouts ...string) func(string) (time.Time, error) {
	return func(text string) (time.Time, error) {
		for _, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				return times.Plausible(at)
			}
		}
		sample := time.Date(2026, 12, 31, 18, 0, 0, 0, time.UTC)
		return time.Time{}, errors.New("it is not a time in that tool's format; write one like " + sample.Format(layouts[0]))
	}
}

// ToolsOn returns the other tools whose keys give an object a TTL, whether or not the values can be read.
func ToolsOn(object *kube.Object) (tools []config.Tool) {
	for _, tool := range []config.Tool{config.KubeJanitor, config.TTLController, config.Kyverno} {
		if len(new(reader).otherTools([]config.Tool{tool}, object)) > 0 {
			tools = append(tools, tool)
		}
	}
	return tools
}

// HasOwnTTL reports whether an object's annotations replace a rule's `after`, or restart it.
func HasOwnTTL(object *kube.Object) bool {
	return object.Annotations[TTLKey]+object.Annotations[ExpiresKey]+object.Annotations[RenewedKey] != ""
}
