package expr

import (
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

const namePattern = `[\pL_][\pL\d_]*`

// levelPattern follows the name of a variable that is read at one level or layer, as in t[850].
const levelPattern = `(?:\[ *-?[\d.]+(?:--?[\d.]+)? *\])`

var grammar = sync.OnceValue(func() *participle.Parser[disjunction] {
	return participle.MustBuild[disjunction](participle.UseLookahead(0), participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
		{Name: "space", Pattern: `[\s\x{a0}]+`},
		{Name: "Number", Pattern: `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`},
		{Name: "Operator", Pattern: `\*\*|[<>=!]=|&&|\|\||[-+*/%^<>()\[\],&|!~]`},
		{Name: "Name", Pattern: namePattern + `(?:\.` + namePattern + `)?` + levelPattern + `?`},
		{Name: "Quoted", Pattern: "`[^`]+`" + levelPattern + `?`},
		{Name: "Other", Pattern: `.`},
	})))
})
