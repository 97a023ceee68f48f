package guardian

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"meshd/internal/base/suspend"
)

const (
	// endLeaseTimeout bounds the attempt to end a lease; after it, the lease expires.
	endLeaseTimeout = 5 * time.Second
)

var stoppingSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}

var unheard = make(chan os.Signal, 1)

var errNotByHand = errors.New("the guardian is started by meshd itself; use `meshd lock NAME -- COMMAND`")

// served is the guardian that this process has been, or nil.
var served *server

// A guardian works from here, since Go initialises this package long before most of
// the program's, and a lock would wait for them all.
func init() {
	if len(os.Args) > 1 && os.Args[0] == processName && os.Args[1] == Subcommand {
		served = serveHolder(os.Args[2:])
	}
}

// Finish is a guardian's last act, which needs the rest of the program. Nothing of
// the command runs by then. It calls endLease if the holder has left it a lease.
func Finish(endLease func(context.Context, Lease) error) error {
	if served == nil {
		return errNotByHand
	}
	if served.lease == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), endLeaseTimeout)
	defer cancel()
	return endLease(ctx, *served.lease)
}

// serveHolder returns nil unless args name the pipes of a holder.
func serveHolder(args []string) *server {
	if len(args) < 2 || len(args) > 3 {
		return nil
	}
	orders, orderErr := inheritedPipe(args[0])
	reports, reportErr := inheritedPipe(args[1])
	if orderErr != nil || reportErr != nil {
		return nil
	}
	// The parent-death signal follows the thread that started the command.
	runtime.LockOSThread()
	becomeGuardian()
	// Signals are caught rather than ignored, as the command would inherit that.
	notifyUnlessIgnored(unheard, endingSignals...)

	s := &server{orders: receive[order](orders), reports: reports}
	if len(args) == 3 {
		if s.files, _ = inheritedPipe(args[2]); s.files == nil {
			return nil
		}
	}
	s.serve()
	dropStdio()
	return s
}

func inheritedPipe(number string) (*os.File, error) {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, unix.FD_CLOEXEC); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "guardian pipe"), nil
}

// dropStdio keeps a reader of the command's output from waiting for the guardian.
func dropStdio() {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	for fd := range 3 {
		_ = unix.Dup2(null, fd)
	}
	_ = unix.Close(null)
}

type server struct {
	orders  <-chan order
	reports *os.File
	files   *os.File // nil outside a Pool
	lease   *Lease   // nil until the holder has one
	// childless: the last command left the guardian no process to adopt.
	childless bool
	// leftToHolder: the command was stopped by a holder that has a report to make.
	leftToHolder bool
}

// serve returns when the lease is the guardian's to end.
func (s *server) serve() {
	heeded := slices.DeleteFunc(slices.Clone(stoppingSignals), signal.Ignored)
	for next := range s.orders {
		switch {
		case next.Watch != nil:
			s.lease = next.Watch
		case next.Forget:
			s.lease = nil
		case next.TakeFiles:
			for _, sig := range heeded { // or the next command would inherit that they are ignored
				signal.Notify(unheard, sig)
			}
			if takeFiles(s.files) != nil {
				return
			}
		case next.Start != nil:
			s.childless = false
			result, err := s.run(*next.Start)
			if err != nil {
				errno := syscall.EINVAL
				errors.As(err, &errno)
				send(s.reports, report{Failed: int(errno)})
				continue
			}
			send(s.reports, report{Ended: &result, Clean: s.files != nil && s.childless && !result.Lost})
			if result.Lost && !s.leftToHolder {
				return
			}
		}
	}
}

// run starts the command and returns when nothing of it runs.
func (s *server) run(start startOrder) (Result, error) {
	if start.Schedule.termAt().passed() {
		return Result{Lost: true}, nil
	}
	ctx, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	sleeps := suspend.Watch(ctx)
	holderGroup := start.HolderGroup
	tty := openTerminal()
	defer tty.close()
	var foregroundOf *terminal
	if start.Foreground && tty.foreground() == holderGroup {
		foregroundOf = tty
	}
	pid, err := start.Command.start(foregroundOf)
	// From here on, nothing inherits from the guardian and nothing may suspend it.
	signal.Ignore(stoppingSignals...)
	defer tty.reclaim(pid, holderGroup)
	if err != nil {
		return Result{}, err
	}
	send(s.reports, report{Started: pid})
	dropStdio()

	w := &watch{
		server: s, plan: start.Schedule, sleeps: sleeps, changes: reap(pid),
		family: newFamily(pid, os.Getpid(), holderGroup, start.Mark), leavesBackground: start.Command.LeavesBackground,
	}
	return w.untilGone(), nil
}
