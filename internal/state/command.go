package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"meshd/api"
	"meshd/internal/base/codec"
	"meshd/internal/base/meshversion"
	"meshd/internal/state/access"
	"meshd/internal/state/tasks"
)

// commandSpec is what is known of a kind of write, whatever its body.
type commandSpec struct {
	Tag tag
	// Since is the mesh version that brought it; zero for the oldest. A field that came
	// later still has a tag of its own; see meshversion.Needed.
	Since meshversion.Version
	// Grows is set if it is refused while the state is full.
	Grows bool
	// Repeatable is set if it takes effect each time that it is in the log, and so is not remembered.
	Repeatable bool
	// OwnMemory is set if it recognises its retries by itself.
	OwnMemory bool
	// Urgent is set if it must not wait behind others.
	Urgent bool
	// Last is set if, from version 4, it runs after the rest of its entry. Their callers all still wait, so any order is fair.
	Last bool
	// Signed is set if its events carry the name that its writer gives, in place of its token's.
	Signed bool
	// StartsLease is set if it needs the root token's lease key, which other commands are spared.
	StartsLease bool
	// ExtraKeys is how many keys its body writes after its own value.
	ExtraKeys byte
}

// command is one kind of write in the log.
type command[Body any] struct {
	commandSpec
	effect func(*Machine, *Body) outcome
	permit permit[Body] // nil keeps it to admins
}

// action is a command with its body.
type action interface {
	spec() *commandSpec
	check(*Machine, access.Actor) error
	apply(*Machine) outcome
	encodeBody() []byte
	decodeBody(*msgpack.Decoder) error
	bodyType() reflect.Type
}

type boundCommand[Body any] struct {
	*command[Body]
	body Body
}

func (b *boundCommand[Body]) spec() *commandSpec                   { return &b.commandSpec }
func (b *boundCommand[Body]) apply(m *Machine) outcome             { return b.effect(m, &b.body) }
func (b *boundCommand[Body]) encodeBody() []byte                   { return codec.MustMarshal(&b.body) }
func (b *boundCommand[Body]) decodeBody(in *msgpack.Decoder) error { return in.Decode(&b.body) }
func (*boundCommand[Body]) bodyType() reflect.Type                 { return reflect.TypeFor[Body]() }

func (b *boundCommand[Body]) check(m *Machine, a access.Actor) error {
	if b.permit == nil {
		return a.Need(api.TokenAdmin, "do this")
	}
	return b.permit(m, a, &b.body)
}

// commands is the machine's dispatch.
var commands registry[func() action]

func newCommand[Body any](spec commandSpec, effect func(*Machine, *Body) outcome) *command[Body] {
	c := &command[Body]{commandSpec: spec, effect: effect}
	commands.add(spec.Tag, func() action { return &boundCommand[Body]{command: c} })
	return c
}

// The first releases could log a command with nothing in it.
var _ = newCommand(commandSpec{}, func(*Machine, *struct{}) outcome {
	return failure(api.Errorf(api.CodeInvalid, "the command asks for nothing"))
})

// envelope is the keys that come before a command's tag.
type envelope struct {
	// Version is the oldest that understands all of the command. An older build stops at it.
	Version meshversion.Version `msgpack:"v"`
	// Request is zero for a command that must run each time, such as a renewal.
	Request     RequestID   `msgpack:"r"`
	Fingerprint fingerprint `msgpack:"f,omitempty"`
	// Trace is outside the fingerprint, since a retry may come under another span.
	Trace tasks.Trace `msgpack:"t,omitempty"`
	// These are outside it too. The oldest build passes over them, so the root token's need no Version.
	By         string     `msgpack:"by,omitempty" since:"4"`
	Credential credential `msgpack:"cr,omitempty" since:"4"`
}

func (e envelope) around(spec *commandSpec, body []byte) []byte {
	out := codec.MustMarshal(&e)
	out[0] += spec.ExtraKeys
	return appendTagged(out, spec.Tag, body)
}

// logged is a command as the log has it.
type logged struct {
	envelope
	action action
}

// DecodeMsgpack leaves the action of a newer build's command unread.
func (l *logged) DecodeMsgpack(in *msgpack.Decoder) error {
	keys, err := in.DecodeMapLen()
	for l.action = commands.byTag[""](); err == nil && keys > 0 && l.Version <= meshversion.Newest; keys-- {
		var key string
		switch key, err = in.DecodeString(); {
		case err != nil:
		case key == "v":
			err = in.Decode(&l.Version)
		case key == "r":
			err = in.Decode(&l.Request)
		case key == "f":
			err = in.Decode(&l.Fingerprint)
		case key == "t":
			err = in.Decode(&l.Trace)
		case key == "by":
			err = in.Decode(&l.By)
		case key == "cr":
			err = in.Decode(&l.Credential)
		default:
			return l.decodeAction(key, in)
		}
	}
	return err
}

func (l *logged) decodeAction(key string, in *msgpack.Decoder) error {
	t, err := commands.readTag(key, in)
	if err != nil || t == "" {
		return err
	}
	newAction, known := commands.byTag[t]
	if !known {
		return fmt.Errorf("this meshd does not know the command %.20q; upgrade it", t)
	}
	// Builds between two releases share a version, and none may pass over another's field.
	in.DisallowUnknownFields(l.Version > meshversion.Oldest)
	l.action = newAction()
	if err := l.action.decodeBody(in); err != nil {
		return err
	}
	if _, err := in.PeekCode(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("more follows the command %q than this meshd knows of; upgrade it", t)
	}
	return nil
}

// propose runs the command under a request's ID. The machine remembers it, unless it is
// Repeatable, with all of it as its fingerprint.
func (c *command[Body]) propose(ctx context.Context, s *Store, id RequestID, body Body) (outcome, error) {
	if c.Repeatable {
		return c.repeat(ctx, s, body)
	}
	encoded := codec.MustMarshal(&body)
	return c.send(ctx, s, envelope{Request: id, Fingerprint: c.fingerprint(encoded)}, &body, encoded)
}

func (spec *commandSpec) fingerprint(body []byte) fingerprint {
	return fingerprintOf(envelope{}.around(spec, body))
}

// repeat runs a Repeatable command.
func (c *command[Body]) repeat(ctx context.Context, s *Store, body Body) (outcome, error) {
	return c.proposeAs(ctx, s, RequestID{}, anyRequest, body)
}

// proposeAs is propose for a command whose retries may differ from it.
func (c *command[Body]) proposeAs(ctx context.Context, s *Store, id RequestID, content fingerprint, body Body) (outcome, error) {
	return c.send(ctx, s, envelope{Request: id, Fingerprint: content}, &body, codec.MustMarshal(&body))
}

func (c *command[Body]) send(ctx context.Context, s *Store, head envelope, body *Body, encoded []byte) (outcome, error) {
	head.Version, head.Trace = max(c.Since, meshversion.Needed(body)), traceOf(ctx)
	if err := head.sign(ctx, &c.commandSpec); err != nil {
		return outcome{}, err
	}
	if err := s.Require(ctx, head.Version); err != nil {
		return outcome{}, err
	}
	if c.Urgent {
		return decodeOutcome(s.log.Hurry(ctx, head.around(&c.commandSpec, encoded)))
	}
	return decodeOutcome(s.log.Propose(ctx, head.around(&c.commandSpec, encoded)))
}
