package stage

import (
	"context"

	"isotach/query/request"
)

// operator takes the cube of each of a request's datasets one step further. It leaves them as they are unless the
// request has its key.
type operator func(ctx context.Context, r *request.Request, cubes []*Cube) ([]*Cube, error)

// operators are the steps that follow selecting and deriving, in the order in which a request takes them.
var operators = []operator{
	onEach(takeNeighbourhoods),
	onEach(followTrajectory),
	onEach(reduceSpace),
	onEach(reduceTime),
	pool,
	onEach(takeClimatology),
	onEach(labelDates),
	onEach(reduceMembers),
}

func onEach(step func(context.Context, *request.Request, *Cube) error) operator {
	return func(ctx context.Context, r *request.Request, cubes []*Cube) ([]*Cube, error) {
		for _, c := range cubes {
			if err := step(ctx, r, c); err != nil {
				return nil, err
			}
		}
		return cubes, nil
	}
}

// ApplyOperators takes the cubes that a request has selected and derived through the rest of its steps.
func ApplyOperators(ctx context.Context, r *request.Request, cubes []*Cube) (_ []*Cube, err error) {
	for _, step := range operators {
		if cubes, err = step(ctx, r, cubes); err != nil {
			return nil, err
		}
	}
	return onEach(func(_ context.Context, _ *request.Request, c *Cube) error { return c.CheckNames() })(ctx, r, cubes)
}
