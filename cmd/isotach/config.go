package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"isotach/fault"
)

// configFile is a flag that names a file of values for the other flags.
type configFile string

// BeforeResolve reads the --config file. It refuses unknown keys, since a misspelt "tokens" would leave the gateway
// unguarded.
func (*serveCommand) BeforeResolve(parsed *kong.Context) error {
	var names []string
	var path configFile
	for _, flag := range parsed.Selected().Flags {
		if given, ok := parsed.FlagValue(flag).(configFile); ok {
			path = given
		} else {
			names = append(names, flag.Name)
		}
	}
	if path == "" {
		return nil
	}
	values, err := path.read()
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	for key, value := range values {
		if !slices.Contains(names, key) {
			return fmt.Errorf("%s: there is no setting %q; there are %s", path, key, fault.Alternatives(key, names))
		} else if value == nil {
			return fmt.Errorf("%s: %s has no value", path, key)
		}
	}
	parsed.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		switch value := values[flag.Name].(type) {
		case int, float64: // kong would take a number for nanoseconds
			return fmt.Sprint(value), nil
		default:
			return value, nil
		}
	}))
	return nil
}

func (path configFile) read() (values map[string]any, err error) {
	file, err := os.Open(string(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := yaml.NewDecoder(file).Decode(&values); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}
