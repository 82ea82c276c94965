package stage

import (
	"context"

	"isotach/query/request"
)

// AcrossMembers replaces the columns of a finished cube with statistics of them that skip missing members.
func (c *Cube) AcrossMembers(ctx context.Context, statistics []string) error {
	return reduceMembers(ctx, &request.Request{Ensemble: statistics, MinMembers: 1}, c)
}
