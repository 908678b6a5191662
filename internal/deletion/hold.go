package deletion

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Hold is the one way to say "not now". The gate and the checks answer with one, and the metrics, plan,
// explain, the page, the forecast and reclaiming read it. It is never changed.
type Hold struct {
	// Reason is one lower-case word, fit for a metric.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Fix is a command that ends the hold, if there is one.
	Fix string `json:"fix,omitempty"`
	// Until is when it ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Fault is set if something is broken, and nil if there is a good reason to wait.
	Fault error `json:"-"`
	// Names are those of the objects that the message may name.
	Names []string `json:"-"`
}

// The reasons of the gate. Those of a check are its own.
const (
	// Unknown means that the state, or the view of the objects, cannot be relied on.
	Unknown = "unknown"
	// Counting means that the effect of a change has yet to be counted.
	Counting = "counting"
	Paused   = "paused"
	Halted   = "halted"
	Frozen   = "frozen"
)

// OfTenant is the reason of the objects that an ExpiryRule's halt or dry run keeps.
// They do not count as overdue, or a tenant's mistake would page the admin.
const OfTenant = "expiry_rule"

// Holdf returns a hold with a good reason.
func Holdf(reason, format string, args ...any) *Hold {
	return &Hold{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Faultf returns a hold for something that is broken. Its format may wrap an error.
func Faultf(reason, format string, args ...any) *Hold {
	err := fmt.Errorf(format, args...)
	return &Hold{Reason: reason, Message: err.Error(), Fault: err}
}

func HoldIn(err error) *Hold {
	hold, _ := errors.AsType[*Hold](err)
	return hold
}

func (h *Hold) Error() string {
	if h.Fix == "" {
		return h.Message
	}
	return h.Message + "; to go on, run `" + h.Fix + "`"
}

func (h *Hold) Unwrap() error { return h.Fault }

func (h *Hold) Err() error {
	if h == nil {
		return nil
	}
	return h
}

// About returns a copy whose Names include an object's.
func (h Hold) About(key kube.Key) *Hold {
	h.Names = append([]string{key.String(), key.Name}, h.Names...)
	return &h
}

// At returns the hold if it lasts beyond a time, and otherwise nil.
func (h *Hold) At(t time.Time) *Hold {
	if h == nil || !h.Until.IsZero() && !t.Before(h.Until) {
		return nil
	}
	return h
}

// OfGate reports whether the hold is the rule's, and says nothing about the object.
func (h *Hold) OfGate() bool {
	return h != nil && slices.Contains([]string{Unknown, Counting, Paused, Halted, Frozen}, h.Reason)
}

func InFreeze(c times.Calendar, now time.Time) *Hold {
	if !c.Frozen(now) {
		return nil
	}
	until := c.Next(now)
	return &Hold{Reason: Frozen, Message: "a freeze is on until " + until.UTC().Format(time.RFC3339), Until: until}
}
