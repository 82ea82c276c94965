package main

import (
	"errors"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/source"
	"isotach/internal/small"
)

// choosing holds the flags that choose a part of the input. They ignore the environment, where a name such as
// ISOTACH_VARIABLES is meant for isotach read.
type choosing struct {
	Variables []string `env:"-" placeholder:"NAME" help:"The variables, or the stations' elements, to take. The default is all."`
	Levels    []string `env:"-" placeholder:"LEVEL" help:"The levels to take of the variables that have several, such as 850,500."`
	Members   []string `env:"-" placeholder:"MEMBER" help:"The members to take, as a list or a range such as 0..10."`
	Leads     []string `env:"-" placeholder:"LEAD" help:"The leads to take, as a list of spans and ranges such as 0..120h/3h."`
	Box       string   `env:"-" placeholder:"W,S,E,N" help:"Take only the cells or stations within these bounds."`
}

func (c *choosing) choice() (choice source.Choice, err error) {
	choice.Variables, choice.Box = c.Variables, optional(&err, "--box", c.Box, parseBox)
	if err != nil {
		return choice, err
	}
	for _, text := range c.Levels {
		level, err := field.ParseLevel(text)
		if err != nil {
			return choice, fault.Blame("--levels", err)
		}
		choice.Levels = append(choice.Levels, level)
	}
	if choice.Members, err = field.ParseRanges(c.Members, field.ParseMember, 1); err != nil {
		return choice, fault.Blame("--members", err)
	}
	choice.Leads, err = field.ParseRanges(c.Leads, field.ParseSeconds, 0)
	return choice, fault.Blame("--leads", err)
}

func parseBox(text string) (grid.Box, error) {
	var edges []float64
	words := strings.Split(text, ",")
	for _, word := range words {
		if edge, ok := small.ParseFinite(word); ok {
			edges = append(edges, edge)
		}
	}
	if len(edges) != 4 || len(words) != 4 {
		return grid.Box{}, fault.Invalid.Errorf("%q is not four numbers: west, south, east, north", text)
	}
	box := grid.Box{West: edges[0], South: edges[1], East: edges[2], North: edges[3]}
	_, err := box.Holds(nil, nil)
	return box, errors.Unwrap(err) // drops the key "box", since the caller names the flag
}
