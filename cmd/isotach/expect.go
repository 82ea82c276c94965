package main

import (
	"context"
	"fmt"
	"os"

	"isotach/fault"
	"isotach/store"
)

func init() { register("expect", "Show or declare what a whole run holds.", &expectCommand{}) }

// These names are also flags of other commands, so their values do not come from the environment.
type expectCommand struct {
	target
	Dataset   string   `required:"" placeholder:"NAME" help:"The dataset. A declaration makes it if it is new."`
	Variables []string `env:"-" placeholder:"NAME" help:"The variables to wait for."`
	Members   []string `env:"-" placeholder:"MEMBER" help:"The members, as a list or a range such as 0..50."`
	Levels    []string `env:"-" placeholder:"LEVEL" help:"The levels of the named variables."`
	Leads     []string `env:"-" placeholder:"LEAD" help:"The leads, as a list of spans and ranges such as 0..144h/3h,150..240h/6h."`
	Hours     []string `env:"-" placeholder:"HOUR" help:"The times of day, in UTC, of the runs that this is about. The default is all."`
	Add       bool     `env:"-" xor:"how" help:"Keep what is declared, and override it only where these flags say something."`
	Reset     bool     `env:"-" xor:"how" help:"Take the declaration away."`
	JSON      bool     `help:"Print the declaration as JSON."`
}

func (*expectCommand) Help() string {
	return `A run seals by itself once it holds all that is declared. What no flag names is as recent runs had it.

Examples:

  isotach expect --store data --dataset ens
  isotach expect --store data --dataset ens --variables t2m,tp --members 0..50 --leads 0..360h/6h
  isotach expect --store data --dataset ens --add --hours 6,18 --leads 0..144h/6h`
}

func (c *expectCommand) Run(ctx context.Context) error {
	wanted, how := store.Declaring{Add: !c.Reset}, mustExist
	if part := (store.Expectation{Hours: c.Hours, Variables: c.Variables, Members: c.Members, Levels: c.Levels, Leads: c.Leads}); part.String() != "" {
		if c.Reset {
			return fault.Invalid.Keyf("--reset", "it takes the whole declaration away, and goes with no other flag")
		}
		wanted, how = store.Declaring{Expected: []store.Expectation{part}, Add: c.Add}, createIfMissing
	}
	b, err := c.open(ctx, how)
	if err != nil {
		return err
	}
	defer b.Close()

	declared, err := b.Expect(ctx, c.Dataset, wanted)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(declared)
	case len(declared.Expected) == 0:
		fmt.Printf("%s: a whole run holds what recent runs held\n", c.Dataset)
	}
	for _, part := range declared.Expected {
		fmt.Printf("%s: %s\n", c.Dataset, part)
	}
	printOutcomes(os.Stdout, declared.Runs)
	return nil
}
