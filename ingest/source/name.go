package source

import (
	"regexp"
	"strings"
)

var separators = regexp.MustCompile(`[^\pL\pN]+`)

// Identifier makes a name of text: its letters and digits, with one underscore for whatever stands between them.
func Identifier(text string) string { return strings.Trim(separators.ReplaceAllString(text, "_"), "_") }
