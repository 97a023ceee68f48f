package expr

import (
	"bytes"

	"github.com/itchyny/gojq"
)

// Decode returns data as JSON if it is that, and else as text less its last line break.
func Decode(data []byte) Value {
	if value, isJSON := Parse(data); isJSON || len(data) == 0 {
		return value
	}
	return string(bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r")))
}

// Encode returns a string as it is, and any other value as JSON.
func Encode(value Value) []byte {
	if text, isText := value.(string); isText {
		return []byte(text)
	}
	return JSON(value)
}

// JSON returns a value as compact JSON.
func JSON(value Value) []byte {
	encoded, _ := gojq.Marshal(value) // it never fails
	return encoded
}

// Paths lists chains of keys, such as [steps plan], that a program certainly looks
// up in its input. It passes over whatever may have another input.
func (p *Program) Paths() [][]string {
	var found paths
	found.query(p.query)
	return found
}

type paths [][]string

func (p *paths) query(queries ...*gojq.Query) {
	for _, q := range queries {
		switch {
		case q == nil:
		case q.Term != nil:
			p.term(q.Term)
		case q.Op == gojq.OpPipe && len(q.Patterns) == 0, q.Op == gojq.OpModify:
			p.query(q.Left)
		default:
			p.query(q.Left, q.Right)
		}
	}
}

func (p *paths) term(t *gojq.Term) {
	switch {
	case t.Type == gojq.TermTypeIndex || t.Type == gojq.TermTypeIdentity:
		p.chain(t)
	case t.Object != nil:
		for _, pair := range t.Object.KeyVals {
			p.query(pair.Val)
		}
	case t.Array != nil:
		p.query(t.Array.Query)
	case t.If != nil:
		p.query(t.If.Cond, t.If.Then, t.If.Else)
	case t.Str != nil:
		p.query(t.Str.Queries...)
	default:
		p.query(t.Query)
	}
}

func (p *paths) chain(t *gojq.Term) {
	var indexes []*gojq.Index
	if t.Index != nil {
		indexes = append(indexes, t.Index)
	}
	for _, suffix := range t.SuffixList {
		indexes = append(indexes, suffix.Index)
	}
	var keys []string
	for _, index := range indexes {
		key := literalKey(index)
		if key == "" {
			break
		}
		keys = append(keys, key)
	}
	if keys != nil {
		*p = append(*p, keys)
	}
}

// literalKey reads .key, ."key" and .["key"].
func literalKey(index *gojq.Index) string {
	switch {
	case index == nil || index.IsSlice:
		return ""
	case index.Str != nil:
		return index.Str.Str
	case index.Start != nil && index.Start.Term != nil && index.Start.Term.Str != nil && index.Start.Term.SuffixList == nil:
		return index.Start.Term.Str.Str
	}
	return index.Name
}
