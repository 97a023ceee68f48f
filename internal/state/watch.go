package state

// watches wakes the queries that wait for news of one thing. A watch stays until it is woken.
type watches[Key comparable] map[Key]chan struct{}

func (w watches[Key]) on(key Key) <-chan struct{} {
	if w[key] == nil {
		w[key] = make(chan struct{})
	}
	return w[key]
}

func (w watches[Key]) wake(keys ...Key) {
	for _, key := range keys {
		if watch, watched := w[key]; watched {
			close(watch)
			delete(w, key)
		}
	}
}

func (w watches[Key]) wakeAll() {
	for key := range w {
		w.wake(key)
	}
}

// subject is something that there is only one of to watch.
type subject int

const (
	anyEntry subject = iota
	placing
	steering
)
