package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"isotach"
	"isotach/fault"
	"isotach/field"
)

func init() { register("rm", "Remove runs, or a whole dataset.", &rmCommand{}) }

// No flag that chooses or confirms a removal may come from the environment.
type rmCommand struct {
	target
	Dataset string   `required:"" env:"-" placeholder:"NAME" help:"The dataset to remove from."`
	Runs    []string `name:"run" sep:"none" env:"-" xor:"what" placeholder:"RUN" help:"A time, a range FROM..TO, latest or newest; may be repeated."`
	All     bool     `env:"-" xor:"what" help:"Remove the whole dataset."`
	Yes     bool     `env:"-" help:"Do not ask first. Needed where there is no terminal to ask on."`
	Now     bool     `env:"-" help:"Free the space at once, though queries under way on this dataset may then fail. Needs --store."`
}

func (*rmCommand) Help() string {
	return `Removal cannot be undone. Queries under way finish, and the space comes back after an hour.

Examples:

  isotach rm --store data --dataset ens --run 2027-01-31T12:00
  isotach rm --store data --dataset ens --run ..2026-12-31T18:00 --yes
  isotach rm --store data --dataset demo --all`
}

func (c *rmCommand) Run(ctx context.Context) error {
	if !c.All && len(c.Runs) == 0 {
		return fault.Invalid.Errorf("say what to remove: --run for some runs, or --all for the whole dataset")
	}
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	direct, isDirect := b.(*isotach.Store)
	if c.Now && !isDirect {
		return fault.Invalid.Errorf("--now works on a store, not through a server")
	}

	what, times, err := c.choose(ctx, b)
	if err != nil {
		return err
	}
	if !c.Yes {
		if err := confirm(ctx, "remove "+what); err != nil {
			return err
		}
	}
	if err := b.Remove(ctx, c.Dataset, times); err != nil {
		return err
	}
	fmt.Println("removed", what)
	if c.Now {
		freed, err := direct.Purge(ctx, c.Dataset)
		if err != nil {
			return err
		}
		fmt.Println("freed", humanize.Bytes(uint64(freed)))
	}
	return nil
}

// choose describes what would go, and lists its runs. Only the whole dataset has an empty list.
func (c *rmCommand) choose(ctx context.Context, b isotach.Client) (what string, times []field.Time, err error) {
	if c.All {
		runs, err := findRuns(ctx, b, c.Dataset, []string{"all"})
		if fault.KindOf(err) == fault.Corrupt {
			return "the damaged dataset " + c.Dataset, nil, nil
		}
		return fmt.Sprintf("the dataset %s (%s)", c.Dataset, runs), nil, err
	}
	runs, err := findRuns(ctx, b, c.Dataset, c.Runs)
	if err == nil && len(runs) == 0 {
		err = fault.NotFound.Errorf("%s has no runs", c.Dataset)
	}
	return fmt.Sprintf("from %s: %s", c.Dataset, runs), runs.times(), err
}

func confirm(ctx context.Context, action string) error {
	if !isTerminal(os.Stdin) {
		return fault.Invalid.Errorf("this would %s; add --yes to go ahead", action)
	}
	fmt.Fprintf(os.Stderr, "This will %s. Go ahead? [y/N] ", action)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return fault.Canceled.Errorf("nothing was removed")
}
