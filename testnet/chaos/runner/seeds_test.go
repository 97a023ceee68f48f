package main

import (
	"slices"
	"testing"
)

func TestSeedsAreACountARangeOrAList(t *testing.T) {
	for text, want := range map[string][]uint64{
		"3": {1, 2, 3}, "7-7": {7}, "7,": {7}, "9,2-4": {9, 2, 3, 4},
		"0": nil, "4-2": nil, "many": nil, "1,,2": nil, "-3": nil,
	} {
		spans, err := parseSeeds(text)
		if got := slices.Collect(each(spans)); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}
