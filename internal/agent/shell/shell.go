// Package shell foresees which files a command line changes, without running any of it. It
// guards against slips and not against cunning: what it cannot tell, it says is unforeseen.
package shell

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"meshd/internal/base/limits"
)

// Effects has absolute paths. A folder that need not exist yet ends in a slash.
type Effects struct {
	// Writes are written, made or removed.
	Writes []string
	// Sweeps are patterns, of whose files a formatter may rewrite any.
	Sweeps []string
	// Discards lose their uncommitted changes.
	Discards []Selection
	Commits  []Commit
	// Unforeseen is set if it may write more than that.
	Unforeseen bool
}

// Selection is the files with uncommitted changes that fit git's pathspecs.
type Selection struct {
	Folder             string
	Pathspecs          []string
	Tracked, Untracked bool
}

// Commit is a `git commit`, with what the same line stages or unstages before it.
type Commit struct {
	Folder          string
	Added, Unstaged []Selection
	// Only is set if it leaves out what was staged.
	Only bool
}

// maxSteps bounds the statements and listings of one line, which loops and patterns multiply.
const maxSteps = 2000

// Foresee reads a line for bash that starts in a folder.
func Foresee(line, folder string) Effects {
	start, err := filepath.Abs(folder)
	if err != nil {
		return Effects{Unforeseen: true}
	}
	s := scope{survey: &survey{made: map[string]bool{}}, state: state{folder: start, variables: map[string]expand.Variable{}}}
	s.script(line)
	s.Writes, s.Sweeps = distinct(s.Writes), distinct(s.Sweeps)
	return s.Effects
}

func distinct(paths []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(paths, func(path string) (repeated bool) {
		repeated, seen[path] = seen[path], true
		return repeated
	})
}

// survey is what all of a line's shells share.
type survey struct {
	Effects

	steps  int
	made   map[string]bool // folders
	staged Commit
}

// scope is one shell.
type scope struct {
	*survey
	state

	others []state // that it may be in instead, after a branch
}

func (s *scope) subshell() *scope {
	return &scope{survey: s.survey, state: state{folder: s.folder, variables: maps.Clone(s.variables)}}
}

func (s *scope) step() bool {
	s.steps++
	s.Unforeseen = s.Unforeseen || s.steps > maxSteps
	return s.steps <= maxSteps
}

func (s *scope) script(text string) {
	if len(text) > limits.ShellBytes {
		s.Unforeseen = true
		return
	}
	// bash runs what comes before a syntax error.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			s.Unforeseen = true
			return
		}
		s.statement(statement)
	}
}

func (s *scope) statements(list []*syntax.Stmt) {
	for _, statement := range list {
		s.statement(statement)
	}
}

// statement follows one from each state that the shell may be in.
func (s *scope) statement(statement *syntax.Stmt) {
	var ends []state
	for _, start := range s.states() {
		one := scope{survey: s.survey, state: start}
		one.follow(statement)
		ends = append(ends, one.states()...)
	}
	s.join(ends)
}

// follow takes every branch, since it cannot know which will run. It starts from one state.
func (s *scope) follow(statement *syntax.Stmt) {
	if !s.step() {
		return
	}
	if statement.Background {
		s = s.subshell()
	}
	for _, redirect := range statement.Redirs {
		s.redirect(redirect)
	}
	switch command := statement.Cmd.(type) {
	case nil, *syntax.FuncDecl: // a function is unforeseen where it is called
	case *syntax.CallExpr:
		s.within(command)
		s.call(command)
	case *syntax.DeclClause:
		s.within(command)
		s.assign(command.Args)
	case *syntax.Subshell:
		s.subshell().statements(command.Stmts)
	case *syntax.BinaryCmd:
		s.binary(command)
	case *syntax.ForClause:
		s.loop(command)
	case *syntax.WhileClause:
		s.statements(command.Cond)
		s.perhaps(command.Do)
	case *syntax.IfClause:
		s.ifClause(command)
	case *syntax.CaseClause:
		s.caseClause(command)
	default:
		s.within(command)
	}
}

// within follows the statements inside a node, such as a block's or a substitution's.
func (s *scope) within(outer syntax.Node) {
	syntax.Walk(outer, func(node syntax.Node) bool {
		switch inner := node.(type) {
		case *syntax.Stmt:
			s.statement(inner)
		case *syntax.CmdSubst:
			s.subshell().statements(inner.Stmts)
		case *syntax.ProcSubst:
			s.subshell().statements(inner.Stmts)
		default:
			return true
		}
		return false
	})
}

func (s *scope) binary(command *syntax.BinaryCmd) {
	switch command.Op {
	case syntax.AndStmt:
		s.conjunction(command)
	case syntax.OrStmt:
		s.disjunction(command)
	default:
		s.subshell().statement(command.X)
		s.subshell().statement(command.Y)
	}
}

func (s *scope) loop(command *syntax.ForClause) {
	s.within(command.Loop)
	words, overWords := command.Loop.(*syntax.WordIter)
	if !overWords {
		s.perhaps(command.Do)
		return
	}
	items := s.fields(words.Items)
	if !words.InPos.IsValid() { // it goes over "$@"
		items = []string{unknown}
	}
	for _, item := range items {
		for _, each := range s.states() {
			each.set(words.Name.Value, item)
		}
		if item == unknown { // which may be no word at all
			s.perhaps(command.Do)
		} else {
			s.statements(command.Do)
		}
	}
}

func (s *scope) redirect(r *syntax.Redirect) {
	s.within(r)
	switch r.Op {
	case syntax.RdrOut, syntax.AppOut, syntax.RdrInOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll:
		s.write(s.fields([]*syntax.Word{r.Word})...)
	case syntax.DplOut: // >&FILE, unless it names a descriptor
		if strings.Trim(r.Word.Lit(), "0123456789-") != "" {
			s.write(r.Word.Lit())
		}
	default:
	}
}

func (s *scope) call(command *syntax.CallExpr) {
	switch {
	case len(command.Args) == 0:
		s.assign(command.Assigns)
	case command.Args[0].Lit() == "exit":
		s.exited = true
	case !readers[command.Args[0].Lit()]: // a reader's patterns are not worth expanding
		s.run(s.fields(command.Args))
	}
}

func (s *scope) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name == nil || a.Naked {
			continue
		}
		if a.Array != nil && !a.Append {
			s.setArray(a.Name.Value, a.Array)
			continue
		}
		value, err := expand.Literal(s.expansion(), a.Value)
		if err != nil || a.Append || a.Index != nil || a.Value != nil && s.usesUnknown(a.Value) || len(value) > limits.NameBytes {
			value = unknown
		}
		s.set(a.Name.Value, value)
	}
}

func (s *scope) setArray(name string, array *syntax.ArrayExpr) {
	var words []*syntax.Word
	for _, element := range array.Elems {
		if element.Index != nil || element.Value == nil {
			s.set(name, unknown)
			return
		}
		words = append(words, element.Value)
	}
	if items := s.fields(words); slices.Contains(items, unknown) || len(strings.Join(items, " ")) > limits.NameBytes {
		s.set(name, unknown)
	} else {
		s.variables[name] = expand.Variable{Set: true, Kind: expand.Indexed, List: items}
	}
}

// unknown stands for a word whose value only running the line would tell.
const unknown = "\x00"

func (s *scope) fields(words []*syntax.Word) (fields []string) {
	for _, word := range words {
		some, err := expand.Fields(s.expansion(), word)
		if err != nil || s.usesUnknown(word) || len(fields)+len(some) > maxSteps {
			some = []string{unknown}
		}
		fields = append(fields, some...)
	}
	return fields
}

// usesUnknown is for "${list[@]}", "$@" and ${name:-default}, which expand without an error though nothing is set.
func (s *scope) usesUnknown(word *syntax.Word) (uses bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		if p, isParameter := node.(*syntax.ParamExp); isParameter && p.Param != nil {
			name := p.Param.Value
			_, assigned := s.variables[name]
			isArgument := strings.Trim(name, "@*0123456789") == ""
			uses = uses || (assigned || isArgument || p.Index != nil) && !environment{s}.Get(name).Set
		}
		return !uses
	})
	return uses
}

// substitute knows the two commands by which a line usually finds its way about.
func (s *scope) substitute(out io.Writer, command *syntax.CmdSubst) error {
	var words []string
	if len(command.Stmts) == 1 && s.folder != "" {
		if call, isCall := command.Stmts[0].Cmd.(*syntax.CallExpr); isCall {
			for _, word := range call.Args {
				words = append(words, word.Lit())
			}
		}
	}
	folder := s.folder
	switch strings.Join(words, " ") {
	case "pwd":
	case "git rev-parse --show-toplevel":
		for ; !exists(filepath.Join(folder, ".git")); folder = filepath.Dir(folder) {
			if folder == "/" {
				return fs.ErrNotExist
			}
		}
	default:
		return expand.UnexpectedCommandError{Node: command}
	}
	_, err := io.WriteString(out, folder)
	return err
}

func (s *scope) expansion() *expand.Config {
	return &expand.Config{
		Env: environment{s}, NoUnset: true, CmdSubst: s.substitute,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/fd/63", nil },
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			if !s.step() {
				return nil, fs.ErrInvalid
			}
			return os.ReadDir(dir)
		},
	}
}

// environment is the line's own variables, and then the hook's, which are the agent's.
type environment struct{ *scope }

func (e environment) Get(name string) expand.Variable {
	if variable, assigned := e.variables[name]; assigned {
		return variable
	}
	value, set := os.LookupEnv(name)
	if name == "PWD" {
		value, set = e.folder, e.folder != ""
	}
	return expand.Variable{Set: set, Kind: expand.String, Str: value}
}

func (environment) Each(func(string, expand.Variable) bool) {}

// path returns "" for what cannot be told.
func (s *scope) path(word string) string {
	switch {
	case word == unknown || word == "" || s.folder == "" && !filepath.IsAbs(word):
		return ""
	case filepath.IsAbs(word):
		return word
	}
	return s.folder + "/" + word // not cleaned: link/.. is the target's parent
}

func (s *scope) write(words ...string) {
	for _, word := range words {
		switch path := s.path(word); {
		case path == "" || strings.Contains(word, "*") && !exists(path): // a pattern of files yet to be made
			s.Unforeseen = true
		case !strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/dev/shm/"):
			s.Writes = append(s.Writes, path)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (s *scope) isFolder(word string) bool {
	path := s.path(word)
	info, err := os.Stat(path)
	return strings.HasSuffix(word, "/") || s.made[filepath.Clean(path)] || err == nil && info.IsDir()
}
