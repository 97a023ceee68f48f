package main

import (
	"fmt"
	"strconv"
	"strings"
)

// source is a file's lines, without a byte order mark, line ends or trailing blank lines.
type source struct {
	name  string
	lines []string
}

func newSource(name, text string) source {
	lines := strings.Split(strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), " \t\r\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return source{name, lines}
}

func (s source) errorAt(index int, err error) error {
	return fmt.Errorf("%s:%d: %w", s.name, index+1, err)
}

// parseMap reads a MovingAI .map file.
func parseMap(name, text string) (*floor, error) {
	const openGround, obstacles = ".GS", "@OTW"
	s := newSource(name, text)
	f, firstRow, err := parseMapHeader(s)
	if err != nil {
		return nil, err
	}
	rows := s.lines[firstRow:]
	for y, row := range rows[:min(len(rows), f.height)] {
		for x, ground := range row {
			if !strings.ContainsRune(openGround+obstacles, ground) {
				return nil, s.errorAt(firstRow+y, fmt.Errorf("%q in column %d is neither open (%s) nor an obstacle (%s)", ground, x+1, openGround, obstacles))
			}
			f.open = append(f.open, strings.ContainsRune(openGround, ground))
		}
		if len(row) != f.width {
			return nil, s.errorAt(firstRow+y, fmt.Errorf("the row has %d cells, but the width is %d", len(row), f.width))
		}
	}
	if len(rows) != f.height {
		return nil, s.errorAt(min(len(s.lines)-1, firstRow+f.height), fmt.Errorf("the map has %d rows, but the height is %d", len(rows), f.height))
	}
	return f, nil
}

func parseMapHeader(s source) (f *floor, firstRow int, err error) {
	f = new(floor)
	sizes := map[string]*int{"width": &f.width, "height": &f.height}
	for i, line := range s.lines {
		switch fields := strings.Fields(strings.ToLower(line)); {
		case len(fields) == 0 || fields[0] == "type":
		case len(fields) == 2 && sizes[fields[0]] != nil:
			if *sizes[fields[0]], err = strconv.Atoi(fields[1]); err != nil || *sizes[fields[0]] < 1 {
				return nil, 0, s.errorAt(i, fmt.Errorf("the %s must be a whole number above 0, not %.20q", fields[0], fields[1]))
			}
		case fields[0] == "map" && f.width > 0 && f.height > 0:
			return f, i + 1, nil
		default:
			return nil, 0, s.errorAt(i, fmt.Errorf(`want "height N" and "width N", then "map", not %.20q`, line))
		}
	}
	return nil, 0, s.errorAt(len(s.lines)-1, fmt.Errorf("the file ends before the line %q", "map"))
}

// parseScenario reads the first robots of a MovingAI .scen file, or all if count is 0.
func parseScenario(name, text string, f *floor, count int) ([]robot, error) {
	s := newSource(name, text)
	var robots []robot
	starts, goals := map[cell]int{}, map[cell]int{}
	for i, line := range s.lines {
		if line == "" || i == 0 && strings.HasPrefix(strings.ToLower(line), "version") {
			continue
		}
		r, err := parseRobot(line, f)
		if err != nil {
			return nil, s.errorAt(i, err)
		}
		if other := max(starts[r.start], goals[r.goal]); other > 0 {
			return nil, s.errorAt(i, fmt.Errorf("the robot has the same start or goal as the one on line %d", other))
		}
		starts[r.start], goals[r.goal] = i+1, i+1
		if robots = append(robots, r); len(robots) == count {
			break
		}
	}
	if want := max(count, 1); len(robots) < want {
		return nil, s.errorAt(len(s.lines)-1, fmt.Errorf("the file ends after %d robots; want %d", len(robots), want))
	}
	return robots, nil
}

func parseRobot(line string, f *floor) (robot, error) {
	fields := strings.Fields(line)
	if len(fields) < 9 {
		return robot{}, fmt.Errorf("want bucket, map, width, height, start x and y, goal x and y, and length, not %d fields", len(fields))
	}
	var n [6]int
	for i, field := range fields[len(fields)-7 : len(fields)-1] { // from the end, as the map's name may hold spaces
		var err error
		if n[i], err = strconv.Atoi(field); err != nil {
			return robot{}, fmt.Errorf("%.20q is not a whole number", field)
		}
	}
	if n[0] != f.width || n[1] != f.height {
		return robot{}, fmt.Errorf("the robot is for a map of %d by %d, but this one is %d by %d", n[0], n[1], f.width, f.height)
	}
	r := robot{start: cell{n[2], n[3]}, goal: cell{n[4], n[5]}}
	for _, c := range []cell{r.start, r.goal} {
		if !f.isOpen(c) {
			return robot{}, fmt.Errorf("(%d, %d) is an obstacle or off the map", c.x, c.y)
		}
	}
	if f.distancesTo(r.goal)[f.index(r.start)] == unreachable {
		return robot{}, fmt.Errorf("no way leads from (%d, %d) to (%d, %d)", r.start.x, r.start.y, r.goal.x, r.goal.y)
	}
	return r, nil
}
