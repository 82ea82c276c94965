package expr

import (
	"regexp"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The grammar has Python's operators and their precedence, loosest first.

type disjunction struct {
	Terms []*conjunction `parser:"@@ (('or' | '||' | '|') @@)*"`
}

type conjunction struct {
	Terms []*negation `parser:"@@ (('and' | '&&' | '&') @@)*"`
}

type negation struct {
	Not        []string    `parser:"@('not' | '!' | '~')*"`
	Comparison *comparison `parser:"@@"`
}

type comparison struct {
	First *sum `parser:"@@"`
	Rest  []struct {
		Pos      lexer.Position
		Operator string `parser:"@('<' | '<=' | '>' | '>=' | '==' | '!=')"`
		Operand  *sum   `parser:"@@"`
	} `parser:"@@*"`
}

type sum struct {
	First *product `parser:"@@"`
	Rest  []struct {
		Pos      lexer.Position
		Operator string   `parser:"@('+' | '-')"`
		Operand  *product `parser:"@@"`
	} `parser:"@@*"`
}

type product struct {
	First *power `parser:"@@"`
	Rest  []struct {
		Pos      lexer.Position
		Operator string `parser:"@('*' | '/' | '%')"`
		Operand  *power `parser:"@@"`
	} `parser:"@@*"`
}

type power struct {
	Pos      lexer.Position
	Signs    []string     `parser:"@('-' | '+')*"`
	Number   string       `parser:"( @Number"`
	Group    *disjunction `parser:"| '(' @@ ')'"`
	Quoted   string       `parser:"| @Quoted"`
	Name     string       `parser:"| @Name"`
	Call     *call        `parser:"  @@? )"`
	Exponent *power       `parser:"(('**' | '^') @@)?"`
}

type call struct {
	Arguments []*argument `parser:"'(' (@@ (',' @@)*)? ')'"`
}

type argument struct {
	// List holds the tokens of numbers, signs and commas. Tables are long, and this is the quick way.
	List  []string     `parser:"  @'[' @('-' | '+')? @Number (@',' (@('-' | '+')? @Number)?)* ']'"`
	Value *disjunction `parser:"| @@"`
}

const (
	numberPattern = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`
	namePattern   = `[\pL_][\pL\d_]*`
	// A variable may be another dataset's, and be read at one level or layer: gfs.t[850].
	levelPattern     = `(?:\[ *-?[\d.]+(?:--?[\d.]+)? *\])?`
	referencePattern = namePattern + `(?:\.` + namePattern + `)?` + levelPattern
	quotedPattern    = "`[^`]+`" + levelPattern
)

var operandPattern = regexp.MustCompile(numberPattern + "|(" + referencePattern + "|" + quotedPattern + ")")

// Names returns the names in a text, of variables and functions alike. It takes far less memory than Parse.
func Names(text string) (names []string) {
	for _, match := range operandPattern.FindAllStringSubmatch(text[:min(len(text), MaxLength)], -1) {
		if match[1] != "" {
			names = append(names, strings.ReplaceAll(match[1], "`", ""))
		}
	}
	return names
}

var grammar = sync.OnceValue(func() *participle.Parser[disjunction] {
	return participle.MustBuild[disjunction](participle.UseLookahead(0), participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
		{Name: "space", Pattern: `[\s\x{a0}]+`},
		{Name: "Number", Pattern: numberPattern},
		{Name: "Operator", Pattern: `\*\*|[<>=!]=|&&|\|\||[-+*/%^<>()\[\],&|!~]`},
		{Name: "Name", Pattern: referencePattern},
		{Name: "Quoted", Pattern: quotedPattern},
		{Name: "Other", Pattern: `.`},
	})))
})
