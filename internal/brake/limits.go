package brake

import "fmt"

// The limits of a rule that has none of its own.
const (
	maxObjects = 100
	// maxMost is for more than half of the rule's objects.
	maxMost = 10
	// MaxData is for objects of the class data.
	MaxData = 3
)

// Limits say how much one change may make overdue.
type Limits struct {
	// Strict stands for the default limits, with which a first deletion may also need an approval. Off stands for none.
	Strict, Off bool
	// Without those, a rule halts past both Objects and Percent of its objects.
	Objects, Percent int
}

// Tally is one count of a rule's objects.
type Tally struct {
	// Covered have a deadline, or are spared by keepLast. Sudden are those that became overdue without a countdown.
	Covered, Sudden int
	// Of the sudden ones, Data are of that class, such as DataKind, and Reclaimed were asked for by a quota.
	Data, Reclaimed int
	DataKind        string
	// Waiting are overdue by a deadline that the rule set.
	Waiting int
	// Partial is true if some objects could not be seen. Such a count can start a halt, but cannot end one.
	Partial bool
}

// Add adds the count of another kind.
func (t *Tally) Add(other Tally) {
	*t = Tally{
		Covered: t.Covered + other.Covered, Sudden: t.Sudden + other.Sudden, Waiting: t.Waiting + other.Waiting,
		Data: t.Data + other.Data, Reclaimed: t.Reclaimed + other.Reclaimed,
		DataKind: max(t.DataKind, other.DataKind), Partial: t.Partial || other.Partial,
	}
}

// passedBy names the limit that a tally passes, or is empty.
func (l Limits) passedBy(t Tally) string {
	switch {
	case l.Off:
	case !l.Strict:
		if t.Sudden > l.Objects && 100*t.Sudden > l.Percent*t.Covered {
			return fmt.Sprintf("more than %d objects", l.Objects)
		}
	case t.Sudden > maxObjects:
		return fmt.Sprintf("more than %d objects", maxObjects)
	case t.Data > MaxData:
		return fmt.Sprintf("more than %d %s", MaxData, t.DataKind)
	case t.Sudden > maxMost && 2*t.Sudden > t.Covered:
		return fmt.Sprintf("more than half of the rule's %d objects", t.Covered)
	}
	return ""
}
