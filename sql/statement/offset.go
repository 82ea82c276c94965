package statement

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var offsetAfterClock = regexp.MustCompile(`\d:\d\d?(?:\.\d*)?(\s*(?:[Zz]|([+-])(\d\d?)(?::?(\d\d)(?::?(\d\d))?)?)\s*)$`)

// CutOffset splits a time such as 2026-03-20T06:00:00+0600 into its local part and its offset from UTC. Text
// without an offset comes back whole. It reports false for an offset that is out of range.
func CutOffset(text string) (local string, offset time.Duration, ok bool) {
	if _, clock, _ := strings.Cut(text, ":"); !strings.ContainsAny(clock, "+-Zz") {
		return text, 0, true
	}
	parts := offsetAfterClock.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, true
	}
	hours, _ := strconv.Atoi(parts[3])
	minutes, _ := strconv.Atoi(parts[4])
	seconds, _ := strconv.Atoi(parts[5])
	if offset = time.Duration((hours*60+minutes)*60+seconds) * time.Second; parts[2] == "-" {
		offset = -offset
	}
	return strings.TrimSuffix(text, parts[1]), offset, hours < 24 && minutes < 60 && seconds < 60
}
