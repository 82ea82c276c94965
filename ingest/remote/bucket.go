package remote

import (
	"context"

	"isotach/fault"
)

func openBucket(context.Context, string) (transport, error) {
	return nil, fault.Unsupported.Errorf("an address starts with https:// or http://")
}
