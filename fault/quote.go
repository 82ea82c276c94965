package fault

import (
	"strconv"
	"strings"
)

// Abridge lists the first few items for a message, and counts the others.
func Abridge(items []string, separator string, most int) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:most], separator) + separator + "and " + strconv.Itoa(len(items)-most) + " more"
}

// Excerpt shortens text for a message, to about so many bytes.
func Excerpt(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
