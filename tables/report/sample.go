package report

import (
	"math"
	"math/rand/v2"

	"github.com/acktable/acktable/internal/each"
)

const (
	// A sample splits a span of ids into this many parts, and reads a window of each.
	firstWindows, laterWindows = 400, 100
	firstWidth, widthGrowth    = 8, 8
	// It reads no more rows of a window than this. The rest of that window is a span of its own.
	windowRows = 64
	// It samples no more spans than this, and about this many for each that it finds them in.
	mostSpans, spansEach = 24, 4
	// Parts that are narrower cannot hide a burst that matters.
	widePart = 5000
)

// span is a range of ids, each row of which stands for weight rows.
type span struct {
	from, to int64
	weight   float64
}

func (s span) width() int64 { return s.to - s.from + 1 }

// sampler estimates how many rows a table has, from a bounded number of them. Ids may be dense, thin or in clumps.
type sampler[Row any] struct {
	// read returns the first windowRows rows of each span, in the order of their ids.
	read func([]span) ([][]Row, error)
	// last returns the highest id in each span, or 0.
	last func([]span) ([]int64, error)
	id   func(Row) int64
	// count is told of each row, and how many it stands for.
	count  func(Row, float64)
	random *rand.Rand
}

// run samples the ids from the first of some starts on. A backlog may begin at each of those.
func (s sampler[Row]) run(starts []int64) error {
	var spans []span
	for i, from := range starts {
		if spans = append(spans, span{from, math.MaxInt64 - 1, 1}); i > 0 {
			spans[i-1].to = from - 1
		}
	}
	spans, err := s.trim(spans)
	for i, first := 0, len(spans); i < min(len(spans), mostSpans) && err == nil; i++ {
		var more []span
		if i < first {
			more, err = s.sample(spans[i], firstWindows)
		} else {
			more, err = s.sample(spans[i], laterWindows)
		}
		spans = append(spans, more...)
	}
	return err
}

// trim ends each span at its last row, and drops those that have none.
func (s sampler[Row]) trim(spans []span) (trimmed []span, err error) {
	lasts, err := s.last(spans)
	for i, last := range lasts {
		if last != 0 {
			trimmed = append(trimmed, span{spans[i].from, last, spans[i].weight})
		}
	}
	return trimmed, err
}

// sample widens its windows until a quarter of them find rows, or they cover the span. It returns spans that
// stand for what it has not counted.
func (s sampler[Row]) sample(whole span, parts int64) (rest []span, err error) {
	step := (whole.width()-1)/parts + 1
	for width := int64(firstWidth); ; width *= widthGrowth {
		var windows []span
		for from := whole.from; from <= whole.to; from += step {
			part := span{from, min(from+step-1, whole.to), whole.weight}
			// A burst is mostly at either end, so those parts are not left to chance.
			atEnd := step > widePart && (part.from == whole.from || part.to == whole.to)
			if !atEnd && width < part.width() {
				start := part.from + s.random.Int64N(part.width()-width+1)
				part = span{start, start + width - 1, part.weight * float64(part.width()) / float64(width)}
			}
			windows = append(windows, part)
		}
		found, err := s.read(windows)
		if err != nil {
			return nil, err
		}
		empty, _ := each.Split(found, func(rows []Row) bool { return len(rows) == 0 })
		if width < step && len(empty) > len(windows)*3/4 {
			continue
		}
		for i, rows := range found {
			for _, row := range rows {
				s.count(row, windows[i].weight)
			}
			if len(rows) == windowRows && s.id(rows[windowRows-1]) < windows[i].to {
				rest = append(rest, span{s.id(rows[windowRows-1]) + 1, windows[i].to, windows[i].weight})
			}
		}
		rest, err = s.trim(rest)
		ends, between := each.Split(rest, func(r span) bool {
			return step > widePart && (r.from < whole.from+step || r.to == whole.to)
		})
		return append(ends, s.few(between)...), err
	}
}

// few picks spans, the wide ones more likely, and weights them to stand for all.
func (s sampler[Row]) few(spans []span) (picked []span) {
	if len(spans) <= spansEach {
		return spans
	}
	total, at := 0.0, s.random.Float64()
	for _, r := range spans {
		total += float64(r.width())
	}
	for _, r := range spans {
		chance := min(spansEach*(float64(r.width())/total+1/float64(len(spans)))/2, 1)
		if at += chance; at >= 1 {
			at, r.weight = at-1, r.weight/chance
			picked = append(picked, r)
		}
	}
	return picked
}
