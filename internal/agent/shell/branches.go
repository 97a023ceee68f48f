package shell

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxStates bounds the states that are followed at once, which each branch can double.
const maxStates = 8

// state is what one way through a line has made of its shell.
type state struct {
	folder    string // empty if it is not known
	earlier   []string
	variables map[string]expand.Variable // unset for one whose value is not known
	exited    bool
}

func (s *state) set(name, value string) {
	s.variables[name] = expand.Variable{Set: value != unknown, Kind: expand.String, Str: value}
}

func (s *state) equal(other state) bool {
	return s.folder == other.folder && slices.Equal(s.earlier, other.earlier) &&
		maps.EqualFunc(s.variables, other.variables, func(a, b expand.Variable) bool {
			return a.Set == b.Set && a.Str == b.Str && slices.Equal(a.List, b.List)
		})
}

func (s *scope) states() []state { return append([]state{s.state}, s.others...) }

func copyOf(states []state) (copies []state) {
	for _, each := range states {
		each.earlier, each.variables = slices.Clone(each.earlier), maps.Clone(each.variables)
		copies = append(copies, each)
	}
	return copies
}

// join goes on from all of some states, of which there is at least one.
func (s *scope) join(states []state) {
	var kept []state
	for _, each := range states {
		if !each.exited && !slices.ContainsFunc(kept, each.equal) {
			kept = append(kept, each)
		}
	}
	if len(kept) == 0 {
		kept = states[:1]
	}
	most := maxStates
	if s.steps > maxSteps/2 { // the rest of a long line matters more than its other ways
		most = 1
	}
	s.Unforeseen = s.Unforeseen || len(kept) > most
	s.state, s.others = kept[0], kept[1:min(len(kept), most)]
}

// branch follows statements from some states, and returns those that they lead to.
func (s *scope) branch(from []state, list ...*syntax.Stmt) []state {
	way := scope{survey: s.survey}
	way.join(copyOf(from))
	way.statements(list)
	return way.states()
}

func (s *scope) perhaps(list []*syntax.Stmt) {
	s.join(append(s.branch(s.states(), list...), s.states()...))
}

func (s *scope) ifClause(clause *syntax.IfClause) {
	var ends []state
	for ; clause != nil && s.step(); clause = clause.Else {
		s.statements(clause.Cond)
		if ends = append(ends, s.branch(s.states(), clause.Then...)...); len(clause.Cond) == 0 { // the else
			s.join(ends)
			return
		}
	}
	s.join(append(ends, s.states()...))
}

func (s *scope) caseClause(clause *syntax.CaseClause) {
	s.within(clause.Word)
	var ends, fallen []state
	unmatched := s.states()
	for _, item := range clause.Items {
		if !s.step() {
			return
		}
		for _, pattern := range item.Patterns {
			if s.within(pattern); pattern.Lit() == "*" {
				unmatched = nil
			}
		}
		fallen = s.branch(append(s.states(), fallen...), item.Stmts...)
		if ends = append(ends, fallen...); item.Op == syntax.Break {
			fallen = nil
		}
	}
	s.join(append(ends, unmatched...))
}

// conjunction follows a && b && c, which may stop after any part.
func (s *scope) conjunction(command *syntax.BinaryCmd) {
	parts := []*syntax.Stmt{command.Y, command.X}
	for {
		inner, isBinary := command.X.Cmd.(*syntax.BinaryCmd)
		if !isBinary || inner.Op != syntax.AndStmt {
			break
		}
		command, parts = inner, append(parts[:len(parts)-1], inner.Y, inner.X)
	}
	var declined, failed []state
	for i, part := range slices.Backward(parts) {
		switch s.statement(part); {
		case i == 0 || s.steps > maxSteps:
		case isTest(part):
			declined = append(declined, copyOf(s.states())...)
		default:
			failed = append(failed, copyOf(s.states())...)
		}
	}
	s.joinFailures(failed)
	s.join(append(s.states(), declined...))
}

func (s *scope) disjunction(command *syntax.BinaryCmd) {
	s.statement(command.X)
	if ends := s.branch(s.states(), command.Y); isTest(command.X) {
		s.join(append(s.states(), ends...))
	} else {
		s.joinFailures(ends)
	}
}

// isTest reports whether a statement is as likely to fail as to succeed.
func isTest(statement *syntax.Stmt) bool {
	if call, isCall := statement.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
		return call.Args[0].Lit() == "[" || call.Args[0].Lit() == "test"
	}
	_, is := statement.Cmd.(*syntax.TestClause)
	return is
}

// joinFailures adds the variables of the ways on which a command has failed. The folder stays
// that of success, since a line such as `mkdir n && cd n` counts on it.
func (s *scope) joinFailures(failures []state) {
	all := s.states()
	for _, failure := range failures {
		if !s.exited && !slices.ContainsFunc(s.states(), func(each state) bool { return each.folder == failure.folder }) {
			failure.folder, failure.earlier = s.folder, slices.Clone(s.earlier)
		}
		all = append(all, failure)
	}
	s.join(all)
}
