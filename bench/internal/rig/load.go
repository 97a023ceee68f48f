package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Step is one piece of a client's work, such as a lock and its release.
type Step func(context.Context) error

// Load is what some clients got done.
type Load struct {
	PerSecond float64
	Millis    []float64 // of each step, sorted
}

// Drive repeats each step on a goroutine of its own. It counts those that end within
// the time, after a quarter as long again to warm up.
func Drive(ctx context.Context, steps []Step, during time.Duration) (load Load, err error) {
	from := time.Now().Add(during / 4)
	until := from.Add(during)
	var mu sync.Mutex
	var clients sync.WaitGroup
	for _, step := range steps {
		clients.Go(func() {
			var millis []float64
			var failure error
			for began := time.Now(); failure == nil && began.Before(until); began = time.Now() {
				failure = step(ctx)
				if ended := time.Now(); ended.After(from) && ended.Before(until) {
					millis = append(millis, Millis(ended.Sub(began)))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if load.Millis = append(load.Millis, millis...); err == nil {
				err = failure
			}
		})
	}
	clients.Wait()
	if slices.Sort(load.Millis); err == nil && len(load.Millis) == 0 {
		err = errors.New("nothing was finished in the time")
	}
	load.PerSecond = float64(len(load.Millis)) / during.Seconds()
	return load, err
}

// Millis keeps the fraction.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// Quantile returns the value that a share of the others lie below, or 0 if there are none.
func Quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[min(len(values)-1, int(share*float64(len(values))))]
}

// Figure writes three digits, or all before the point.
func Figure(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// ProcNumber reads the number after a label in one of a process's files, on Linux.
func ProcNumber(pid int, file, label string) (number float64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if _, rest, _ := strings.Cut(string(text), label); err == nil { // with no label, the first
		_, err = fmt.Sscan(rest, &number)
	}
	return number, err
}

// ResidentMB is a process's resident memory.
func ResidentMB(pid int) (float64, error) {
	kB, err := ProcNumber(pid, "status", "VmRSS:")
	return kB / 1024, err
}
