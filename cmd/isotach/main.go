// Command isotach stores gridded weather data and serves it as Arrow.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"isotach/fault"
	"isotach/internal/child"
	"isotach/internal/render"
)

const description = `Isotach stores weather-model output exactly, and answers maps, time series and ensemble statistics as Arrow.

Flags can also come from the environment: --store is ISOTACH_STORE, and so on.`

var (
	commands []kong.Option
	byName   = map[string]kong.Option{}
)

// register adds a subcommand. Its struct holds the flags, and has a method Run(context.Context) error.
// A method Help() string adds examples. Tags are kong's, such as `hidden:""`.
func register(name, help string, command any, tags ...string) {
	byName[name] = kong.DynamicCommand(name, help, "", command, tags...)
	commands = append(commands, byName[name])
}

const exitUsage = 2

var exitCodes = map[fault.Kind]int{
	fault.Internal:    1,
	fault.Invalid:     exitUsage,
	fault.NotFound:    3,
	fault.Conflict:    4,
	fault.Expired:     5,
	fault.TooLarge:    6,
	fault.NoSpace:     7,
	fault.Corrupt:     8,
	fault.Unsupported: 9,
	fault.Unavailable: 10,
	fault.Canceled:    130,

	fault.Unauthenticated: 11,
	fault.Forbidden:       12,
}

func main() {
	commandMemory.limitHeap()
	paceCollection()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to stop. The second ends the process.
	context.AfterFunc(ctx, stop)

	if err := run(ctx, os.Args[1:]); err != nil {
		kind := fault.KindOf(err)
		if errors.Is(err, syscall.ENOSPC) {
			kind = fault.NoSpace
		}
		if reportsEvents {
			printEvent(child.Describe(err))
			os.Exit(max(exitCodes[kind], 1))
		}
		// Errors quote files and servers, whose text must not steer the terminal.
		lines := strings.Split(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"), "\n")
		for i, line := range lines {
			lines[i] = render.Printable(line)
		}
		fmt.Fprintln(os.Stderr, "isotach:", strings.Join(lines, "\n"))
		os.Exit(max(exitCodes[kind], 1))
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	wanted := commands
	if only, ok := byName[args[0]]; ok { // setting up every subcommand would take a sixth of the start-up time
		wanted = []kong.Option{only}
	}
	parser, err := kong.New(&struct{}{}, append(wanted,
		kong.Name("isotach"),
		kong.Description(description),
		kong.DefaultEnvars("ISOTACH"),
		kong.WithHyphenPrefixedParameters(true), // --box -10,35,30,60
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}),
		kong.BindFor(ctx),
	)...)
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return fault.Invalid.Errorf("%w (see --help)", err)
	}
	return parsed.Run()
}
