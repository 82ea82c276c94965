package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"isotach/fault"
)

// FormatVersion numbers the format that this build writes. It reads the earlier ones too.
const FormatVersion = 2

// formatRecord says the number twice, so that a damaged byte cannot pass for a newer format.
var formatRecord = fmt.Sprintf("%d/%d", FormatVersion, FormatVersion)

// readFormat returns the record of the store's format, which is nil in a new store. It refuses a newer format.
func (s *Store) readFormat(ctx context.Context) ([]byte, error) {
	raw, err := s.driver.Get(ctx, FormatTable, FormatKey)
	first, second, twice := strings.Cut(string(raw), "/")
	if number, _ := strconv.Atoi(first); err == nil && number > FormatVersion && (!twice || second == first) {
		err = fault.Unsupported.Errorf("the store has format %d, and this build of isotach knows formats up to %d: use a newer isotach", number, FormatVersion)
	}
	s.formatIsOurs.Store(err == nil && string(raw) == formatRecord)
	return raw, err
}

// checkFormat refuses a newer format, and records this build's in a new store. It leaves an older format as it is.
func (s *Store) checkFormat(ctx context.Context) error {
	raw, err := s.readFormat(ctx)
	if err != nil || raw != nil {
		return err
	}
	return s.raiseFormat(ctx)
}

// raiseFormat records this build's format. It must be called before writing anything that an older build would misread.
func (s *Store) raiseFormat(ctx context.Context) error {
	for !s.formatIsOurs.Load() {
		raw, err := s.readFormat(ctx)
		if err == nil && string(raw) != formatRecord {
			_, err = s.driver.Swap(ctx, FormatTable, FormatKey, raw, []byte(formatRecord))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
