package glob

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// Tree maps clean names to values, and finds those that overlap a name by visiting
// only the branches that could. The zero Tree is empty.
type Tree[Value any] struct{ root branch[Value] }

type branch[Value any] struct {
	value *Value
	// Children are in order, so that every replica visits them alike.
	literal, wild btree.Map[string, *branch[Value]]
	absorbs       bool // its segment is **
}

func (b *branch[Value]) children(segment string) *btree.Map[string, *branch[Value]] {
	if IsPattern(segment) {
		return &b.wild
	}
	return &b.literal
}

// Empty reports whether the tree holds nothing.
func (t *Tree[Value]) Empty() bool { return t.root.empty() }

func (b *branch[Value]) empty() bool { return b.value == nil && b.literal.Len()+b.wild.Len() == 0 }

// At returns the value under a name, which it creates if there is none.
func (t *Tree[Value]) At(name string) *Value {
	b := &t.root
	for segment := range strings.SplitSeq(name, "/") {
		child, found := b.children(segment).Get(segment)
		if !found {
			child = &branch[Value]{absorbs: segment == AnySegments}
			b.children(segment).Set(strings.Clone(segment), child)
		}
		b = child
	}
	if b.value == nil {
		b.value = new(Value)
	}
	return b.value
}

// Delete removes a name that is in the tree.
func (t *Tree[Value]) Delete(name string) { t.root.delete(name) }

func (b *branch[Value]) delete(name string) {
	segment, rest, deeper := strings.Cut(name, "/")
	child, _ := b.children(segment).Get(segment)
	if deeper {
		child.delete(rest)
	} else {
		child.value = nil
	}
	if child.empty() {
		b.children(segment).Delete(segment)
	}
}

// Overlapping yields, once each, the values whose names overlap name.
func (t *Tree[Value]) Overlapping(name string) iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		s := search[Value]{segments: strings.Split(name, "/"), yield: yield}
		s.visit(&t.root, 0)
	}
}

// search walks the tree and the name side by side.
type search[Value any] struct {
	segments []string
	yield    func(*Value) bool
	seen     map[step[Value]]bool // nil until a ** makes it possible to come to a step twice
}

type step[Value any] struct {
	branch *branch[Value]
	done   int // segments of the name
}

func (s *search[Value]) visit(b *branch[Value], done int) (goOn bool) {
	more := done < len(s.segments)
	if s.seen == nil && (b.absorbs || more && s.segments[done] == AnySegments) {
		s.seen = map[step[Value]]bool{}
	}
	if s.seen != nil {
		if s.seen[step[Value]{b, done}] {
			return true
		}
		s.seen[step[Value]{b, done}] = true
	}
	if !more && b.value != nil && !s.yield(b.value) {
		return false
	}
	if child, found := b.wild.Get(AnySegments); found && !s.visit(child, done) {
		return false
	}
	return !more || (!b.absorbs || s.visit(b, done+1)) && s.descend(b, done)
}

func (s *search[Value]) descend(b *branch[Value], done int) (goOn bool) {
	segment, next := s.segments[done], done+1
	goOn = true
	if segment == AnySegments {
		goOn, next = s.visit(b, done+1), done
	}
	try := func(key string, child *branch[Value]) bool {
		if goOn && !child.absorbs && OverlapText(segment, key) {
			goOn = s.visit(child, next)
		}
		return goOn
	}
	tryAll := func(children *btree.Map[string, *branch[Value]], start string) {
		children.Ascend(start, func(key string, child *branch[Value]) bool { return strings.HasPrefix(key, start) && try(key, child) })
	}
	prefix, _, wild := strings.Cut(segment, "*")
	if wild {
		tryAll(&b.literal, prefix)
	} else if child, found := b.literal.Get(segment); found {
		try(segment, child)
	}
	// A pattern can overlap only if the text before its first * agrees with the segment's.
	for i := 0; i < len(prefix) && hasKeyFrom(&b.wild, prefix[:i]); i++ {
		tryAll(&b.wild, prefix[:i]+"*")
	}
	tryAll(&b.wild, prefix)
	return goOn
}

func hasKeyFrom[Value any](children *btree.Map[string, Value], start string) (found bool) {
	children.Ascend(start, func(key string, _ Value) bool {
		found = strings.HasPrefix(key, start)
		return false
	})
	return found
}
