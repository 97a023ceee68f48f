package tasks

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"meshd/api"
	"meshd/dmutex"
	"meshd/internal/base/limits"
	"meshd/internal/state/access"
)

// Serial counts tasks from 1. Zero names none.
type Serial uint64

// idFor salts an ID, so that a mistyped one, or one from another mesh, names no task.
func idFor(serial Serial, salt uint64) api.TaskID {
	return api.TaskID(fmt.Sprintf("t%d-%04x", serial, uint16(mix(uint64(serial)^salt)&0xffff)))
}

func serialOf(id api.TaskID) Serial {
	digits, _, _ := strings.Cut(strings.TrimPrefix(string(id), "t"), "-")
	serial, _ := strconv.ParseUint(digits, 10, 64)
	return Serial(serial)
}

// mix stands in for chance, which replicas could not agree on. It is SplitMix64's last step.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Spec is what a task's author chose, other than its links to other tasks.
type Spec struct {
	Kind     api.TaskKind  `msgpack:"d,omitempty"`
	Name     string        `msgpack:"n,omitempty"`
	Key      string        `msgpack:"k,omitempty"`
	Payload  []byte        `msgpack:"p,omitempty"`
	Needs    []string      `msgpack:"c,omitempty"` // sorted
	Priority int           `msgpack:"y,omitempty"`
	Locks    []string      `msgpack:"l,omitempty"` // as dmutex.CleanNames returns them
	Retries  int           `msgpack:"r,omitempty"`
	Timeout  time.Duration `msgpack:"t,omitempty"`
	Fallback []string      `msgpack:"f,omitempty"`
	Budget   *api.Amount   `msgpack:"b,omitempty"`

	Calls []string   `msgpack:"ca,omitempty" since:"4"` // sorted
	Uses  Resources  `msgpack:"us,omitempty" since:"4"`
	Gang  string     `msgpack:"ga,omitempty" since:"4"`
	Files []api.File `msgpack:"fi,omitempty" since:"4"` // sorted
	// AtMilli is the wall time before which it does not start. Admission turns a Delay into one.
	AtMilli int64         `msgpack:"at,omitempty" since:"4"`
	Delay   time.Duration `msgpack:"dl,omitempty" since:"4"`
	// Event is the topic that a step waits for, in place of any work.
	Event string `msgpack:"ev,omitempty" since:"4"`
	// Via are the bridges that it, or an ancestor, has crossed.
	Via []string `msgpack:"vi,omitempty" since:"4"`
}

// scopedKey keeps the keys of tasks, of flows and of each task's questions apart.
type scopedKey struct {
	kind   api.TaskKind
	parent Serial
	key    string
}

func (s *Spec) scopedKey(parent Serial) scopedKey {
	if s.Kind == "" || s.Kind == api.KindFlow {
		parent = 0
	}
	return scopedKey{s.Kind, parent, s.Key}
}

// Bond is a wish to share a worker with another task, or not to.
type Bond struct {
	Task  api.TaskID `msgpack:"t"`
	Apart bool       `msgpack:"a,omitempty"`
	Cost  int64      `msgpack:"c"` // or Hard
}

// Task is never changed once stored, but replaced.
type Task struct {
	ID     api.TaskID      `msgpack:"i"`
	Serial Serial          `msgpack:"s"`
	Spec   *Spec           `msgpack:"x"`
	After  []api.TaskID    `msgpack:"af,omitempty"`
	Bonds  []Bond          `msgpack:"bo,omitempty"`
	Bonded bool            `msgpack:"bd,omitempty"` // another task has named it in a bond
	Parent Serial          `msgpack:"pa,omitempty"`
	Depth  int             `msgpack:"de,omitempty"`
	Trace  Trace           `msgpack:"tr"`
	Tokens []access.Serial `msgpack:"tk,omitempty" since:"4"` // on whose behalf it is; never changed
	Trial  *Trial          `msgpack:"tl,omitempty"`
	State  api.TaskState   `msgpack:"st"`
	// Note is why it ended, unless it is done.
	Note       string     `msgpack:"no,omitempty"`
	Result     []byte     `msgpack:"re,omitempty"`
	Checkpoint []byte     `msgpack:"ch,omitempty"`
	Output     []api.File `msgpack:"ou,omitempty" since:"4"` // the result's files, sorted

	// Gang is the serial of its gang's first task.
	Gang Serial `msgpack:"gn,omitempty" since:"4"`
	// Early is set until its Spec's time has come, which counts as one more of Unmet.
	Early bool `msgpack:"ea,omitempty" since:"4"`
	// Deferred is set while it is blocked by the at_once of its step, or of one above it.
	Deferred bool `msgpack:"df,omitempty" since:"4"`
	// TickMilli is the tick of the schedule that added it, or one of its ancestors.
	TickMilli int64 `msgpack:"ti,omitempty" since:"4"`

	Unmet    int `msgpack:"un,omitempty"` // tasks of After that are not done
	Unblocks int `msgpack:"ub,omitempty"` // tasks that come after it, up to a limit
	Open     int `msgpack:"op,omitempty"` // children that have not settled

	// Place, if set, stands for Since in its urgency, in milliseconds. It is from a task that waited for it.
	Place *int64 `msgpack:"pl,omitempty"`

	Run      *Run      `msgpack:"ru,omitempty"` // it outlasts a cancellation until the worker has stopped
	Attempts []Attempt `msgpack:"at,omitempty"`
	// Stage counts the fallbacks that it has gone through. The tallies start afresh with each.
	Stage   int     `msgpack:"sg,omitempty"`
	Tally   tally   `msgpack:"ta,omitempty"`
	Alert   alert   `msgpack:"al,omitempty"`
	Account account `msgpack:"ac,omitempty"`
	// Hold is a lease that queues for its locks, or has them, while it has no attempt.
	Hold   api.LeaseID   `msgpack:"ho,omitempty"`
	HeldAt time.Duration `msgpack:"ha,omitempty"` // when Hold was first seen to have them

	Role      *Role      `msgpack:"ro,omitempty"`
	Composite *Composite `msgpack:"co,omitempty"`
	Question  *Question  `msgpack:"qu,omitempty"`
	// Kept is set once its step has its locks, which then wait for it.
	Kept     bool   `msgpack:"ke,omitempty"`
	HandedTo Serial `msgpack:"ht,omitempty"` // the open question that blocks it
	DoneBy   string `msgpack:"db,omitempty"` // the person who gave its result
	Past     []Life `msgpack:"ps,omitempty"`

	// Due is when time next changes it: for a ready task the end of its backoff, for a
	// running one or a question its next deadline, for an ended one a second look at pruning it.
	Due        time.Duration `msgpack:"du,omitempty"`
	Since      time.Duration `msgpack:"si"`           // when it became ready or, once ended, when it ended
	RestedAt   time.Duration `msgpack:"ra,omitempty"` // when its last backoff, or its last attempt, ended
	Dropped    bool          `msgpack:"dr,omitempty"`
	AddedMilli int64         `msgpack:"ad"`
	EndedMilli int64         `msgpack:"en,omitempty"`
}

// Trial marks a replay, or a task that one added. It counts towards nothing.
type Trial struct {
	Of      api.TaskID `msgpack:"o,omitempty"`
	Variant string     `msgpack:"v,omitempty"`
}

// tally counts the ways in which attempts have gone wrong.
type tally struct {
	Failed int `msgpack:"f,omitempty"`
	Lost   int `msgpack:"l,omitempty"`
	Later  int `msgpack:"r,omitempty"`
}

// IsZero lets msgpack leave it out.
func (t tally) IsZero() bool { return t == tally{} }

// alert is an event that has been raised, and still holds.
type alert string

const (
	unserved  alert = "task.unserved"
	silent    alert = "task.silent"
	throttled alert = "task.throttled"
)

// Run is a task's place on a worker. Until the worker takes it, it is only an
// offer, which can be withdrawn without a trace.
type Run struct {
	Worker api.LeaseID `msgpack:"w"`
	Lease  api.LeaseID `msgpack:"l"`
	Fence  api.Fence   `msgpack:"f"`
	Home   string      `msgpack:"h"`
	Reason string      `msgpack:"r"` // for this worker

	Taken   bool             `msgpack:"t,omitempty"`
	TakenBy dmutex.RequestID `msgpack:"b"`
	Began   time.Duration    `msgpack:"s"`
	Alive   time.Duration    `msgpack:"a,omitempty"` // its last sign of life
	// Stop is set once its lease is revoked, and is then the outcome whatever the worker says.
	Stop    api.Outcome `msgpack:"x,omitempty"`
	StopWhy string      `msgpack:"y,omitempty"`
	// OutOfScope, if set, is the worker's reason for handing the task to a person.
	OutOfScope string `msgpack:"o,omitempty"`
	// Possible is when nothing but the mesh's own steps kept the task from starting.
	Possible time.Duration `msgpack:"p,omitempty"`

	Muster muster     `msgpack:"m,omitempty" since:"4"`
	Output []api.File `msgpack:"u,omitempty" since:"4"` // the task's, if the attempt is done
}

// Attempt is the record of a Run that was taken.
type Attempt struct {
	Number       int           `msgpack:"n"`
	Worker       string        `msgpack:"w"`
	WorkerLease  api.LeaseID   `msgpack:"l"`
	Variant      string        `msgpack:"v,omitempty"`
	Home         string        `msgpack:"h,omitempty"`
	Reason       string        `msgpack:"r,omitempty"`
	Fence        api.Fence     `msgpack:"f"`
	Stage        int           `msgpack:"g,omitempty"`
	Outcome      api.Outcome   `msgpack:"o,omitempty"`
	Error        string        `msgpack:"e,omitempty"`
	Stderr       string        `msgpack:"x,omitempty"`
	Unsure       bool          `msgpack:"u,omitempty"`
	Spent        api.Amount    `msgpack:"p,omitempty"`
	Labels       []Label       `msgpack:"b,omitempty"` // sorted
	Life         int           `msgpack:"i,omitempty"`
	Placing      time.Duration `msgpack:"c,omitempty"` // from Run.Possible until it was taken
	StartedMilli int64         `msgpack:"s"`
	EndedMilli   int64         `msgpack:"z,omitempty"`
	Log          *Log          `msgpack:"lg,omitempty" since:"4"`
	Spans        []WorkSpan    `msgpack:"sp,omitempty" since:"4"`
}

// Label is a pair given with a spend.
type Label struct {
	Key   string `msgpack:"k"`
	Value string `msgpack:"v"`
}

func (t *Task) needsAt(stage int) []string {
	if stage == 0 {
		return t.Spec.Needs
	}
	return t.Spec.Fallback[stage-1 : stage]
}

func (t *Task) needs() []string { return t.needsAt(t.Stage) }

// calls is empty for a fallback, which is there to do without them.
func (t *Task) calls() []string {
	if t.Stage > 0 {
		return nil
	}
	return t.Spec.Calls
}

// last returns the zero Attempt if there has been none.
func (t *Task) last() Attempt {
	if len(t.Attempts) == 0 {
		return Attempt{}
	}
	return t.Attempts[len(t.Attempts)-1]
}

// queued reports whether only a worker and its locks keep it from starting.
func (t *Task) queued() bool { return t.State == api.TaskReady && t.Due == 0 }

func (t *Task) deadLetter() bool { return t.State == api.TaskDead && !t.Dropped }

// over reports whether it has ended and cannot be revived.
func (t *Task) over() bool { return t.State.Ended() && !t.deadLetter() }

// settled reports whether nothing under it can spend any more.
func (t *Task) settled() bool { return t.State.Ended() && t.Open == 0 }

const (
	taskOverheadBytes    = 768
	attemptOverheadBytes = 320
	linkOverheadBytes    = 64
)

func (t *Task) bytes() int {
	s := t.Spec
	total := taskOverheadBytes + len(s.Name) + len(s.Key) + len(s.Payload) + len(t.Result) + len(t.Checkpoint) + len(t.Note) +
		linkOverheadBytes*(len(t.After)+2*len(t.Bonds))
	for _, names := range [][]string{s.Needs, s.Locks, s.Fallback, s.Calls} {
		for _, name := range names {
			total += linkOverheadBytes + len(name)
		}
	}
	total += FileListBytes(s.Files) + FileListBytes(t.Output) + linkOverheadBytes*len(s.Uses) + limits.LabelBytes*len(s.Via)
	if t.Run != nil {
		total += FileListBytes(t.Run.Output)
	}
	if t.Question != nil {
		total += t.Question.bytes()
	}
	if t.Role != nil {
		total += linkOverheadBytes + len(t.Role.Value)
	}
	if t.Composite != nil && t.Composite.Plan != nil {
		total += t.Composite.Plan.bytes()
		for _, heard := range t.Composite.Heard {
			total += linkOverheadBytes + len(heard.Data)
		}
	}
	total += attemptOverheadBytes * len(t.Past)
	for i := range t.Attempts {
		a := &t.Attempts[i]
		total += attemptOverheadBytes + len(a.Error) + len(a.Stderr)
		total += labelBytes(a.Labels)
		if a.Log != nil {
			total += linkOverheadBytes + len(a.Log.Text)
		}
		for j := range a.Spans {
			total += 2*linkOverheadBytes + len(a.Spans[j].Name) + len(a.Spans[j].Error) + labelBytes(a.Spans[j].Labels)
		}
	}
	return total
}

func labelBytes(labels []Label) (total int) {
	for _, label := range labels {
		total += linkOverheadBytes + len(label.Key) + len(label.Value)
	}
	return total
}
