package sql

import (
	_ "embed"
	"regexp"
	"strings"
	"sync"
)

// keywordList has DuckDB's keywords in two paragraphs: those that cannot name a column, and the others.
//
//go:embed keywords.txt
var keywordList string

// keywords says of each keyword whether it is reserved.
var keywords = sync.OnceValue(func() map[string]bool {
	all := map[string]bool{}
	for i, paragraph := range strings.Split(keywordList, "\n\n") {
		for word := range strings.FieldsSeq(paragraph) {
			all[word] = i == 0
		}
	}
	return all
})

func isKeyword(word string) bool {
	_, found := keywords()[strings.ToLower(word)]
	return found
}

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // a name in double quotes
	stringToken
	numberToken
	parameterToken
	symbolToken
)

// token is a piece of a statement. The text of a string or a name is without its quotes.
type token struct {
	kind tokenKind
	text string
}

var (
	numberText = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)
	symbols    = []string{"::", "<=", ">=", "<>", "!=", "(", ")", ",", ".", "*", "=", "<", ">", "-", ";"}
)

// tokenize returns nil for a statement that cannot be a plain one.
func tokenize(text string) (tokens []token) {
	for text = skipBlanks(text); text != ""; text = skipBlanks(text) {
		var next token
		if next, text = cutToken(text); next.kind == endToken || len(tokens) == maxTerms {
			return nil
		}
		tokens = append(tokens, next)
	}
	return tokens
}

// skipBlanks skips comments too, but not one that holds another.
func skipBlanks(text string) string {
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case strings.HasPrefix(text, "--"):
			text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(text, "/*"):
			comment, rest, closed := strings.Cut(text[2:], "*/")
			if !closed || strings.Contains(comment+"*", "/*") {
				return text
			}
			text = rest
		default:
			return text
		}
	}
}

// cutToken returns an endToken for what it does not know.
func cutToken(text string) (next token, rest string) {
	switch first := text[0]; {
	case first == '\'':
		return cutQuoted(stringToken, text)
	case first == '"':
		return cutQuoted(quotedToken, text)
	case first == '?', first == '$':
		end := 1 + wordLength(text[1:])
		return token{parameterToken, text[:end]}, text[end:]
	case isDigit(first), first == '.' && len(text) > 1 && isDigit(text[1]):
		number := numberText.FindString(text)
		if rest = text[len(number):]; wordLength(rest) > 0 { // as in 1_000
			return token{}, ""
		}
		return token{numberToken, number}, rest
	}
	if end := wordLength(text); end > 0 {
		return token{wordToken, text[:end]}, text[end:]
	}
	for _, symbol := range symbols {
		if rest, found := strings.CutPrefix(text, symbol); found {
			return token{symbolToken, symbol}, rest
		}
	}
	return token{}, ""
}

// cutQuoted cuts off a quoted string or name, in which a doubled quote stands for one.
func cutQuoted(kind tokenKind, text string) (next token, rest string) {
	quote := text[:1]
	for rest = text; strings.HasPrefix(rest, quote); {
		var closed bool
		if _, rest, closed = strings.Cut(rest[1:], quote); !closed {
			return token{}, ""
		}
	}
	return token{kind, strings.ReplaceAll(text[1:len(text)-len(rest)-1], quote+quote, quote)}, rest
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// wordLength counts the letters, digits and underscores at the start of a text.
func wordLength(text string) int {
	for i := range len(text) {
		if c := text[i]; !isDigit(c) && c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') {
			return i
		}
	}
	return len(text)
}
