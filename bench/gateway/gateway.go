// Package gateway runs the real command for the benchmarks that are written in Go.
package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// Command is the path of an isotach executable.
type Command string

// Build compiles the command into a folder.
func Build(folder string, flags ...string) (Command, error) {
	path := filepath.Join(folder, "isotach")
	output, err := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"isotach/cmd/isotach"})...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the command: %w: %s", err, output)
	}
	return Command(path), nil
}

// prepare keeps the user's ISOTACH_STORE, ISOTACH_CONFIG and the like away from the process.
func (c Command) prepare(args ...string) *exec.Cmd {
	process := exec.Command(string(c), args...)
	process.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return strings.HasPrefix(name, "ISOTACH_") && name != "ISOTACH_ECCODES" && name != "ISOTACH_KERNEL"
	})
	return process
}

// Run runs a subcommand to its end.
func (c Command) Run(args ...string) error {
	if output, err := c.prepare(args...).CombinedOutput(); err != nil {
		return fmt.Errorf("isotach %s: %w: %s", args[0], err, output)
	}
	return nil
}

// Gateway is a running `isotach serve`, on free ports of loopback.
type Gateway struct {
	Flight, HTTP string
	process      *exec.Cmd
	log          bytes.Buffer
}

var urls = regexp.MustCompile(`(grpc://\S+) and (http://\S+)`)

// Serve returns once the gateway listens.
func (c Command) Serve(store string) (*Gateway, error) {
	g := &Gateway{process: c.prepare("serve", "--store", store, "--flight", "127.0.0.1:0", "--http", "127.0.0.1:0", "--slow-query", "0")}
	g.process.Stderr = &g.log
	output, err := g.process.StdoutPipe()
	if err == nil {
		err = g.process.Start()
	}
	if err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	found := urls.FindStringSubmatch(line)
	if found == nil {
		return nil, errors.Join(errors.New("the gateway did not start"), g.Stop())
	}
	g.Flight, g.HTTP = found[1], found[2]
	return g, nil
}

// Stop ends the gateway. It is an error if that did not go well, or if the gateway has logged one.
func (g *Gateway) Stop() error {
	_ = g.process.Process.Signal(syscall.SIGTERM) // if it has ended already, Wait says how
	if err := g.process.Wait(); err != nil || bytes.Contains(g.log.Bytes(), []byte("level=ERROR")) {
		return fmt.Errorf("the gateway ended with %s, and logged:\n%.8000s", g.process.ProcessState, &g.log)
	}
	return nil
}

// Usage is what a process holds.
type Usage struct {
	// Memory is the anonymous resident memory, in bytes.
	Memory      int64
	Descriptors int64
}

// Usage asks Linux about the gateway.
func (g *Gateway) Usage() (u Usage, err error) {
	folder := fmt.Sprintf("/proc/%d/", g.process.Process.Pid)
	status, err := os.ReadFile(folder + "status")
	if err != nil {
		return u, err
	}
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	if _, err := fmt.Sscan(rest, &u.Memory); err != nil {
		return u, fmt.Errorf("the gateway has ended: %w", err)
	}
	descriptors, err := os.ReadDir(folder + "fd")
	return Usage{u.Memory << 10, int64(len(descriptors))}, err
}

// OpenFiles says what each of the gateway's descriptors is open on.
func (g *Gateway) OpenFiles() (targets []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", g.process.Process.Pid)) // the pattern is well formed
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}
