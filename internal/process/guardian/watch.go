package guardian

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"meshd/internal/base/suspend"
)

const (
	// settleTime lets a process that outlives the command finish writing, or
	// finish becoming a daemon, before it gets SIGTERM.
	settleTime = 100 * time.Millisecond
	// graceTime lies between SIGTERM and SIGKILL when no deadline comes sooner.
	graceTime = 2 * time.Second
	// clockCheck bounds each sleep, since Go's timers stand still while the
	// machine is suspended and the lease does not.
	clockCheck = time.Second
)

// A change is the command's suspension or its end.
type change struct {
	status    syscall.WaitStatus
	childless bool // at the end: the guardian has no other child
}

// reap collects every child, adopted ones too, and delivers the command's changes.
// It closes the channel when no child is left.
func reap(command int) <-chan change {
	changes := make(chan change, 1)
	go func() {
		defer close(changes)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
			switch {
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				return
			case pid == command && status.Stopped():
				changes <- change{status: status}
			case pid == command:
				_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
				childless := errors.Is(err, syscall.ECHILD)
				if changes <- (change{status: status, childless: childless}); childless {
					return // or it could take the next command's end
				}
			}
		}
	}()
	return changes
}

// A watch follows one command from its start until nothing of it runs.
type watch struct {
	*server
	plan       schedule
	sleeps     *suspend.Watcher
	lapsed     bool // no more renewals will come
	family     *family
	changes    <-chan change
	result     Result
	exitedAt   instant // zero while the command itself runs
	cancelled  bool    // a signal that asks for an end has been passed on
	terminated bool    // SIGTERM has been sent
	graceEnd   instant // zero, or when SIGKILL is due ahead of the plan

	leavesBackground bool
}

func (w *watch) untilGone() Result {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case next, holderAlive := <-w.orders:
			if !holderAlive {
				w.result.Lost = true
				return w.kill()
			}
			w.obey(next)
		case next, open := <-w.changes:
			if !open {
				w.changes = nil
				break
			}
			w.settleDoubt() // An end counts only once the lock is known to have lasted until it.
			w.note(next)
			if next.childless && adoptsOrphans {
				w.childless = true
				return w.result
			}
			if w.leavesBackground && w.exitedAt != 0 && !w.cancelled {
				return w.result
			}
		case <-w.sleeps.Woken():
		case <-alarm.C:
		}
		w.settleDoubt()
		if w.killAt().passed() || w.exitedAt != 0 && !w.family.runs() {
			return w.kill()
		}
		switch {
		case w.plan.termAt().passed():
			w.lose()
			w.terminate()
		case w.exitedAt != 0 && w.exitedAt.add(settleTime).passed():
			w.terminateWithGrace()
		}
		alarm.Reset(w.sleep())
	}
}

func (w *watch) obey(next order) {
	switch {
	case next.Watch != nil:
		w.lease = next.Watch
	case next.Renewed != 0 && !w.result.Lost:
		w.plan.Deadline = next.Renewed
	case next.Signal != 0:
		w.cancelled = w.cancelled || slices.Contains(endingSignals, next.Signal)
		if next.Signal == syscall.SIGCONT {
			w.settleDoubt()
		}
		if next.Signal != syscall.SIGCONT || !w.killAt().passed() {
			w.family.signalCommand(next.Signal)
		}
	case next.Lapsed:
		w.lapsed = true
	case next.Revoke:
		w.leftToHolder = w.lease != nil && w.lease.HolderReports
		w.lose()
		w.terminateWithGrace()
	}
}

func (w *watch) note(next change) {
	status := next.status
	if status.Stopped() {
		if status.StopSignal() != syscall.SIGSTOP || w.family.commandIsStopped() { // not a pause that is over
			send(w.reports, report{Stopped: status.StopSignal()})
		}
		return
	}
	// After a freeze there is no telling whether the command ended in time.
	if w.plan.Deadline.passed() {
		w.lose()
	}
	w.exitedAt = now()
	w.result.Code = status.ExitStatus()
	if status.Signaled() {
		w.result.Signal = status.Signal()
		w.result.Code = 128 + int(status.Signal())
	}
	w.family.sparesDaemons = w.endedCleanly()
}

// endedCleanly reports whether the command chose to end, with its lock still held.
func (w *watch) endedCleanly() bool {
	// A shell passes its child's death on as an exit code, and Ctrl-C may not have come through the holder.
	cutShort := []syscall.Signal{syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM}
	return !w.result.Lost && !w.cancelled && w.result.Signal == 0 && !slices.Contains(cutShort, syscall.Signal(w.result.Code-128))
}

// lose records the lease's loss, unless the command had finished by then.
func (w *watch) lose() {
	if w.exitedAt == 0 {
		w.result.Lost = true
	}
}

func (w *watch) terminate() {
	if !w.terminated {
		w.terminated = true
		w.family.terminate()
	}
}

func (w *watch) terminateWithGrace() {
	if w.graceEnd == 0 {
		w.graceEnd = now().add(graceTime)
	}
	w.terminate()
}

func (w *watch) killAt() instant {
	if w.graceEnd != 0 {
		return min(w.graceEnd, w.plan.killAt())
	}
	return w.plan.killAt()
}

func (w *watch) sleep() time.Duration {
	next := w.killAt()
	if !w.terminated {
		next = min(next, w.plan.termAt())
	}
	if w.exitedAt != 0 {
		return min(next.remaining(), slowestScan)
	}
	return min(next.remaining(), clockCheck)
}

func (w *watch) kill() Result {
	w.lose()
	w.family.kill()
	for w.exitedAt == 0 {
		w.note(<-w.changes)
	}
	// A scan can miss a process that keeps forking and exiting. Having no child left is proof.
	for open := w.changes != nil; open && adoptsOrphans && !w.family.sparesDaemons && !w.family.outOfReach; {
		select {
		case _, open = <-w.changes:
		case <-time.After(fastestScan):
			w.family.kill()
		}
	}
	return w.result
}
