package python

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenEnd    tokenKind = iota // of a logical line
	tokenSymbol                  // an operator, a bracket or a keyword
	tokenName
	tokenNumber
	tokenString
)

type token struct {
	kind   tokenKind
	text   string
	line   int
	indent int // of its line
}

var (
	keywords = strings.Fields(`False None True and as assert async await break class continue def del elif else except
		finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`)
	longSymbols   = strings.Fields("**= //= <<= >>= ** // << >> <= >= == != += -= *= /= %= &= |= ^= :=")
	numberPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:0[xXoObB][0-9a-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)`)
	})
	stringPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')`)
	})
)

// scan splits source into tokens, of which the last is a tokenEnd.
func scan(source string) ([]token, error) {
	var tokens []token
	line, indent, brackets := 1, indentOf(source), 0
	endLine := func() {
		if len(tokens) > 0 && tokens[len(tokens)-1].kind != tokenEnd {
			tokens = append(tokens, token{line: tokens[len(tokens)-1].line})
		}
	}
	for source != "" {
		first, size := utf8.DecodeRuneInString(source)
		switch {
		case first == '\n':
			if brackets == 0 {
				endLine()
			}
			indent = indentOf(source[1:])
		case unicode.IsSpace(first):
		case first == '#':
			comment, _, _ := strings.Cut(source, "\n")
			size = len(comment)
		case strings.HasPrefix(source, "\\\n"):
			size = 2
		default:
			kind, text := firstToken(source)
			if text == "" {
				return nil, &Error{line, "a string has no closing quote"}
			}
			tokens, size = append(tokens, token{kind, text, line, indent}), len(text)
			switch first {
			case '(', '[', '{':
				brackets++
			case ')', ']', '}':
				brackets--
			}
		}
		line, source = line+strings.Count(source[:size], "\n"), source[size:]
	}
	if endLine(); len(tokens) == 0 {
		return nil, &Error{1, "the function is empty"}
	}
	return tokens, nil
}

func firstToken(source string) (tokenKind, string) {
	first, size := utf8.DecodeRuneInString(source)
	switch {
	case first == '"' || first == '\'':
		return tokenString, stringPattern().FindString(source)
	case first == '_' || unicode.IsLetter(first):
		rest := strings.TrimLeftFunc(source, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || '0' <= r && r <= '9' })
		word := source[:len(source)-len(rest)]
		if slices.Contains(keywords, word) {
			return tokenSymbol, word
		}
		return tokenName, word
	case first == '.' || unicode.IsDigit(first):
		if number := numberPattern().FindString(source); number != "" {
			return tokenNumber, number
		}
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(source, symbol) {
			return tokenSymbol, symbol
		}
	}
	return tokenSymbol, source[:size]
}

func indentOf(line string) int {
	const tabStop = 8
	width := 0
	for _, r := range line {
		switch r {
		case ' ':
			width++
		case '\t':
			width += tabStop - width%tabStop
		default:
			return width
		}
	}
	return width
}
