package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"meshd/testnet"
)

func TestPlansOnAMesh(t *testing.T) {
	mesh := testnet.InProcess(t, 3).Client()
	for name, want := range map[string]struct {
		robots int
		words  string
	}{
		"corridor":  {2, "no collision, steps 15,"}, // 6 each, 2 for the bay, and 1 to wait
		"warehouse": {20, "nodes 3"},
	} {
		t.Run(name, func(t *testing.T) {
			o := options{
				mapPath: "maps/" + name + ".map", scenarioPath: "maps/" + name + ".scen",
				svgPath: filepath.Join(t.TempDir(), "plan.svg"), passes: defaultPasses, rounds: defaultRounds,
			}
			var out strings.Builder
			if err := run(t.Context(), mesh, o, &out); err != nil || !strings.Contains(out.String(), want.words) {
				t.Fatalf("%v; want %q in\n%s", err, want.words, &out)
			}
			var svg struct {
				Animations []struct{} `xml:"g>animateTransform"`
			}
			drawn, err := os.ReadFile(o.svgPath)
			if err == nil {
				err = xml.Unmarshal(drawn, &svg)
			}
			if err != nil || len(svg.Animations) != want.robots {
				t.Errorf("%v; %d robots move", err, len(svg.Animations))
			}
		})
	}

	t.Run("a corridor with no bay has no plan", func(t *testing.T) {
		f := &floor{width: 3, height: 1, open: []bool{true, true, true}}
		robots := []robot{{cell{0, 0}, cell{2, 0}}, {cell{2, 0}, cell{0, 0}}}
		_, err := planner{mesh: mesh, passes: 20, rounds: 10, log: t.Output()}.plan(t.Context(), f, robots)
		if err == nil || !strings.Contains(err.Error(), "robots 0 and 1 still collide") {
			t.Error(err)
		}
	})
}

func TestCheckFindsEachKindOfMistake(t *testing.T) {
	f := &floor{width: 4, height: 1, open: []bool{true, true, true, false}}
	for want, routes := range map[string][]route{
		"share (1, 0) at step 1": {{{0, 0}, {1, 0}, {2, 0}}, {{2, 0}, {1, 0}, {0, 0}}},
		"share (1, 0) at step 2": {{{0, 0}, {0, 0}, {1, 0}, {2, 0}}, {{1, 0}}},
		"swap cells at step 1":   {{{0, 0}, {1, 0}}, {{1, 0}, {0, 0}}},
		"cannot reach (2, 0)":    {{{0, 0}, {2, 0}}},
		"cannot reach (3, 0)":    {{{2, 0}, {3, 0}, {2, 0}}},
	} {
		var robots []robot
		for _, r := range routes {
			robots = append(robots, robot{r[0], r[r.steps()]})
		}
		if err := check(f, robots, routes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if check(f, []robot{{cell{0, 0}, cell{2, 0}}}, []route{{{0, 0}, {1, 0}}}) == nil {
		t.Error("a robot that stops short passes")
	}
}

const (
	smallMap      = "type octile\nheight 2\nwidth 4\nmap\n..@.\n..T.\n"
	smallScenario = "version 1\n0\tmy small.map\t4\t2\t0\t0\t1\t1\t1.4\n"
)

func parseBoth(mapText, scenarioText string) (*floor, []robot, error) {
	f, err := parseMap("m", mapText)
	if err != nil {
		return nil, nil, err
	}
	robots, err := parseScenario("s", scenarioText, f, 0)
	return f, robots, err
}

func TestFilesSavedOnWindowsReadAlike(t *testing.T) {
	saved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text+"\n", "\n", "\r\n") }
	f, robots, err := parseBoth(saved(smallMap), saved(smallScenario))
	want := &floor{width: 4, height: 2, open: []bool{true, true, false, true, true, true, false, true}}
	if err != nil || !reflect.DeepEqual(f, want) || !reflect.DeepEqual(robots, []robot{{cell{0, 0}, cell{1, 1}}}) {
		t.Errorf("%v, %v, %v", f, robots, err)
	}
}

func TestErrorsGiveFileAndLine(t *testing.T) {
	for want, texts := range map[string][2]string{
		"m:1: the file ends":           {"", ""},
		"m:1: the height must be":      {"height -2", ""},
		`m:2: want "height N"`:         {"width 2\nmap\n..", ""},
		"m:4: the row has 3 cells":     {"height 1\nwidth 2\nmap\n...", ""},
		"m:4: '#' in column 2":         {"height 1\nwidth 2\nmap\n.#", ""},
		"m:4: the map has 1 rows":      {"height 9\nwidth 2\nmap\n..", ""},
		"m:7: the map has 3 rows":      {smallMap + "....", ""},
		"s:1: the file ends after 0":   {smallMap, "version 1"},
		"s:3: want bucket":             {smallMap, smallScenario + "0 m 4 2"},
		`s:3: "x" is not`:              {smallMap, smallScenario + "0 m 4 2 x 0 0 1 1"},
		"s:3: the robot is for a map":  {smallMap, smallScenario + "0 m 5 2 1 0 0 1 1"},
		"s:3: (2, 0) is an obstacle":   {smallMap, smallScenario + "0 m 4 2 2 0 0 1 1"},
		"s:3: no way leads":            {smallMap, smallScenario + "0 m 4 2 1 0 3 1 1"},
		"s:3: the robot has the same ": {smallMap, smallScenario + "0 m 4 2 1 0 1 1 1"},
	} {
		if _, _, err := parseBoth(texts[0], texts[1]); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
