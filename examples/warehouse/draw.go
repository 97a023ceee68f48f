package main

import (
	"fmt"
	"strings"
)

const (
	secondsPerStep = 0.4
	restingSteps   = 3 // at the goals, before the animation repeats
	picturePixels  = 900
)

// draw returns an animated SVG, in which a unit is a cell. A viewer that cannot
// animate shows the robots at their starts.
func draw(f *floor, routes []route) string {
	svg := new(strings.Builder)
	scale := min(80, max(2, picturePixels/max(f.width, f.height)))
	fmt.Fprintf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="-.5 -.5 %d %d" font-family="sans-serif" text-anchor="middle">`+"\n",
		f.width*scale, f.height*scale, f.width, f.height)
	fmt.Fprintf(svg, `<rect x="-.5" y="-.5" width="%d" height="%d" fill="#f7f5f0"/>`+"\n", f.width, f.height)
	svg.WriteString(`<path fill="#4a4f57" transform="translate(-.5 -.5)" d="`)
	for i, open := range f.open {
		if !open {
			fmt.Fprintf(svg, "M%d %dh1v1h-1z", i%f.width, i/f.width)
		}
	}
	svg.WriteString("\"/>\n")
	frames := lastArrival(routes) + restingSteps
	for i, r := range routes {
		goal := r[r.steps()]
		fmt.Fprintf(svg, `<g fill="none" stroke="%s" stroke-width=".07"><polyline points="%s" opacity=".35"/><rect x="%.2f" y="%.2f" width=".86" height=".86" rx=".1"/></g>`+"\n",
			colour(i), points(r, r.steps(), " "), float64(goal.x)-.43, float64(goal.y)-.43)
	}
	for i, r := range routes {
		fmt.Fprintf(svg, `<g transform="translate(%d,%d)"><circle r=".35" fill="%s"/><text y="5" font-size="14" fill="white" transform="scale(.028)">%d</text>`,
			r[0].x, r[0].y, colour(i), i)
		fmt.Fprintf(svg, `<animateTransform attributeName="transform" type="translate" dur="%.1fs" repeatCount="indefinite" values="%s"/></g>`+"\n",
			float64(frames)*secondsPerStep, points(r, frames, ";"))
	}
	return svg.String() + "</svg>\n"
}

func points(r route, steps int, separator string) string {
	all := make([]string, steps+1)
	for step := range all {
		all[step] = fmt.Sprintf("%d,%d", r.at(step).x, r.at(step).y)
	}
	return strings.Join(all, separator)
}

// colour turns by the golden angle, which keeps any number of hues apart.
func colour(robot int) string { return fmt.Sprintf("hsl(%d,70%%,40%%)", (210+robot*137)%360) }
