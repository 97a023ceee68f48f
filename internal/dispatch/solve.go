package dispatch

import "context"

// open claims a component's tasks.
func (d *Dispatcher) open(ctx context.Context, l *layout, component []int) {
	if claims := l.singly(component); len(claims) > 0 {
		d.send(ctx, l.ids(component), func() outcome { return d.claim(ctx, claims) })
	}
}
