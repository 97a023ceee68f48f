package api

import (
	"errors"
	"fmt"
)

// Code says what kind of failure an Error is. A Code is itself an error, so that
// callers can write errors.Is(err, api.CodeBusy).
type Code string

// The codes of the API.
const (
	CodeFailed      Code = "failed"      // the thing failed
	CodeNotFound    Code = "not_found"   // the thing does not exist
	CodeInvalid     Code = "invalid"     // bad usage or input, or a limit passed
	CodeUnavailable Code = "unavailable" // no node or no quorum; a write may or may not have taken effect
	CodeBusy        Code = "busy"        // lock held, wait timed out, queue full
	CodeConflict    Code = "conflict"    // version changed, name taken
	CodeLost        Code = "lost"        // lease ended, fence stale
	CodeDenied      Code = "denied"      // wrong secret, or a rule forbids it
	CodeDeadlock    Code = "deadlock"    // this wait would close a cycle
)

func (c Code) Error() string { return string(c) }

// ExitCode is the command line's exit code for the failure.
func (c Code) ExitCode() int { return c.meaning().exit }

// HTTPStatus is the usual HTTP status for the failure.
func (c Code) HTTPStatus() int { return c.meaning().status }

type meaning struct{ exit, status int }

var meanings = map[Code]meaning{
	CodeFailed: {1, 500}, CodeNotFound: {1, 404}, CodeInvalid: {2, 400},
	CodeUnavailable: {69, 503}, CodeBusy: {75, 409}, CodeConflict: {75, 409},
	CodeLost: {76, 410}, CodeDenied: {77, 403}, CodeDeadlock: {78, 409},
}

func (c Code) meaning() meaning {
	if m, known := meanings[c]; known {
		return m
	}
	return meanings[CodeFailed]
}

// Error is a failure as the API reports it: an RFC 9457 problem with a code.
type Error struct {
	Title   string `json:"title,omitempty" msgpack:"-" doc:"The HTTP status in words"`
	Status  int    `json:"status,omitempty" msgpack:"-" doc:"The HTTP status"`
	Code    Code   `json:"code" msgpack:"c" enum:"failed,not_found,invalid,unavailable,busy,conflict,lost,denied,deadlock"`
	Message string `json:"detail" msgpack:"m" doc:"What failed, who is in the way, and what to do next"`
	// Blockers are the first few locks in the way of a busy request.
	Blockers []Blocker `json:"blockers,omitempty" msgpack:"b,omitempty" doc:"The first few locks in the way of a busy request"`
	// Cycle lists the owners on a deadlock, from the one refused; each waits for the next.
	Cycle []string `json:"cycle,omitempty" msgpack:"y,omitempty" doc:"The owners on a deadlock, from the one refused; each waits for the next"`
	// Behind lists the owners that are not on the cycle, but would be stuck behind it.
	Behind []string `json:"behind,omitempty" msgpack:"h,omitempty" doc:"The owners that would be stuck behind the cycle"`
	// Slow says of an unavailable mesh that it has a leader, which is behind with its work.
	Slow bool `json:"slow,omitempty" msgpack:"-" doc:"The mesh has a leader, which is behind with its work; ask again with the same key"`
	// PartiesMissing says of a busy agreement that its time ran out before all had come.
	PartiesMissing bool `json:"parties_missing,omitempty" msgpack:"-" doc:"An agreement's time ran out before all its parties had come"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error's Code.
func (e *Error) Unwrap() error { return e.Code }

// CodeOf returns the code of err, or CodeFailed if it has none.
func CodeOf(err error) Code {
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return CodeFailed
}
