package main

import (
	"encoding/xml"
	"testing"
)

func TestRatiosAreOfMediansAndJudgedInTheirDirection(t *testing.T) {
	rows := rowsOf(results{"go": {290, 9000, 100}, "failover": {10, 60, 50}, "lock": {1}}, results{"go": {100}, "failover": {100}})
	if rate, time := rows[0], rows[1]; rate.ratio() != 2.9 || rate.met() || time.ratio() != 0.5 || !time.met() {
		t.Errorf("rate %v, met %v; time %v, met %v", rate.ratio(), rate.met(), time.ratio(), time.met())
	}
	var chart struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart(rows), &chart); err != nil || len(chart.Bars) != 1+2*2 {
		t.Errorf("%d rectangles, %v", len(chart.Bars), err)
	}
}
