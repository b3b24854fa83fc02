package sqldb

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// IDs is a set of row ids, in ascending order.
type IDs []int64

// NewIDs sorts ids into a set, in place.
func NewIDs(ids []int64) IDs {
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Has reports whether id is in the set.
func (ids IDs) Has(id int64) bool {
	_, found := slices.BinarySearch(ids, id)
	return found
}

// Without returns the ids that another set lacks.
func (ids IDs) Without(other IDs) IDs {
	return slices.DeleteFunc(slices.Clone(ids), other.Has)
}

// runs yields each stretch of consecutive ids.
func (ids IDs) runs() iter.Seq[IDs] {
	return func(yield func(IDs) bool) {
		start := 0
		for i, id := range ids {
			if i+1 < len(ids) && ids[i+1] == id+1 {
				continue
			}
			if !yield(ids[start : i+1]) {
				return
			}
			start = i + 1
		}
	}
}

// longRuns separates the runs that are worth a range in SQL from the other ids.
func (ids IDs) longRuns() (runs []IDs, rest IDs) {
	const long = 32
	for run := range ids.runs() {
		if len(run) >= long {
			runs = append(runs, run)
		} else {
			rest = append(rest, run...)
		}
	}
	return runs, rest
}

// String is the form kept in ack_claim, such as "7,10-19".
func (ids IDs) String() string {
	var text []byte
	for run := range ids.runs() {
		if len(text) > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, run[0], 10)
		if len(run) > 1 {
			text = strconv.AppendInt(append(text, '-'), run[len(run)-1], 10)
		}
	}
	return string(text)
}

// ParseIDs reads what String wrote.
func ParseIDs(text string) (IDs, error) {
	const most = 1 << 20 // far more than a node can hold
	var ids []int64
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to := run, run
		if dash := strings.IndexByte(run[1:], '-') + 1; dash > 0 { // a leading dash is a sign
			from, to = run[:dash], run[dash+1:]
		}
		first, errFirst := strconv.ParseInt(from, 10, 64)
		last, errLast := strconv.ParseInt(to, 10, 64)
		if errFirst != nil || errLast != nil || last < first || uint64(last-first) >= uint64(most-len(ids)) {
			return nil, fmt.Errorf("a claim holds %.40q, which is not a range of ids", run)
		}
		for n := range last - first + 1 {
			ids = append(ids, first+n)
		}
	}
	return NewIDs(ids), nil
}
