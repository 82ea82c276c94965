package main

import (
	"fmt"
	"runtime"

	"isotach/internal/simd"
	"isotach/store"
)

// version is set by the linker; see the Makefile.
var version = "dev"

func init() {
	register("version", "Print the version, the store format and the vector kernel in use.", &versionCommand{})
}

type versionCommand struct {
	JSON bool `help:"Print an object, for scripts."`
}

func (*versionCommand) Help() string {
	return `The kernel is the fastest that this processor has, unless ISOTACH_KERNEL names another.

Examples:

  isotach version
  ISOTACH_KERNEL=go isotach version --json`
}

func (c *versionCommand) Run() error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if c.JSON {
		return printJSON(map[string]any{
			"version": version, "go": runtime.Version(), "platform": platform,
			"format": store.FormatVersion, "kernel": simd.Active, "kernels": simd.Available(),
		})
	}
	_, err := fmt.Printf("isotach %s (%s, %s)\nstore format: %d\nkernel: %s\n", version, runtime.Version(), platform, store.FormatVersion, simd.Active)
	return err
}
