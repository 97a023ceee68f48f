package main

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
)

// span is the seeds from first to last.
type span struct{ first, last uint64 }

func from(first uint64) []span { return []span{{first, math.MaxUint64}} }

// parseSeeds reads a count ("200" is 1-200), or a list of seeds and ranges ("7," or "3,10-20").
func parseSeeds(text string) ([]span, error) {
	list := text
	if !strings.ContainsAny(text, ",-") {
		list = "1-" + text
	}
	var spans []span
	for item := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		low, high, isRange := strings.Cut(item, "-")
		if !isRange {
			high = low
		}
		first, lowErr := strconv.ParseUint(low, 10, 64)
		last, highErr := strconv.ParseUint(high, 10, 64)
		if lowErr != nil || highErr != nil || last < first {
			return nil, fmt.Errorf("seeds %q: give a count (200), a range (7-7) or a list (3,10-20)", text)
		}
		spans = append(spans, span{first, last})
	}
	return spans, nil
}

func each(spans []span) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range spans {
			for seed := s.first; ; seed++ {
				if !yield(seed) {
					return
				}
				if seed == s.last {
					break
				}
			}
		}
	}
}
