package main

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"isotach/fault"
	"isotach/internal/render"
)

// typedFlags lists the flags given on the command line. Only these are refused for having no effect; a value from the
// environment or a default may go unused.
type typedFlags []string

func typedIn(parsed *kong.Context) (typed typedFlags) {
	for _, step := range parsed.Path {
		if step.Flag != nil && !step.Resolved {
			typed = append(typed, "--"+step.Flag.Name)
		}
	}
	return typed
}

// refuseIf returns an error for the first of flags that was typed, if isIdle says that those flags would have no effect.
func (t typedFlags) refuseIf(isIdle bool, cause string, flags ...string) error {
	if i := slices.IndexFunc(t, func(flag string) bool { return slices.Contains(flags, flag) }); isIdle && i >= 0 {
		return fault.Invalid.Keyf(t[i], "%s", cause)
	}
	return nil
}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that was not given.
func refuseEmptyFlags(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag == nil || step.Resolved || step.Flag.Name == "token" { // an empty one means none
			continue
		}
		if value := step.Flag.Target; slices.Contains([]reflect.Kind{reflect.String, reflect.Slice, reflect.Map}, value.Kind()) && value.Len() == 0 {
			return fault.Invalid.Keyf("--"+step.Flag.Name, "the value is empty")
		}
	}
	return nil
}

// Validate refuses gateway flags with --store, and store flags with --server.
func (t *target) Validate(parsed *kong.Context) error {
	typed := typedIn(parsed)
	hasStore, hasServer := slices.Contains(typed, "--store"), slices.Contains(typed, "--server")
	return cmp.Or(
		typed.refuseIf(!hasServer && (hasStore || t.Server == "" && t.Store != ""), "it is only for --server", "--token", "--tls-ca"),
		typed.refuseIf(!hasStore && t.Server != "", "it is only for --store, since a gateway has limits of its own", "--sql-memory", "--sql-timeout"),
	)
}

// Validate refuses a format that would not be printed.
func (c *readCommand) Validate(parsed *kong.Context) error {
	isText := c.Format == render.JSON || c.Format == render.Table
	return cmp.Or(c.target.Validate(parsed),
		typedIn(parsed).refuseIf((c.Explain || c.Save != "") && !isText, "--explain and --save print only a table or json", "--format"))
}
