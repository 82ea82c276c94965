// Package cluster runs real Cassandra nodes for tests and benchmarks, through deploy/cassandra.sh.
package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// Variable names a running cluster for tests to use in place of a node of their own, as cassandra://HOSTS.
const Variable = "ISOTACH_TEST_CASSANDRA"

// Brief is an env for Start that makes the JVM start sooner and run slower. It suits short-lived nodes that are not timed.
const Brief = "CASSANDRA_JVM=-XX:TieredStopAtLevel=1"

// Cluster is some nodes, numbered from 1. They end with this process at the latest.
type Cluster struct {
	// URL lacks only "/KEYSPACE".
	URL    string
	Port   int
	folder string
	env    []string
}

// Start starts one node or three in an empty folder. Env holds further variables for the script.
func Start(folder string, nodes int, env ...string) (*Cluster, error) {
	c := &Cluster{Port: freePorts(), folder: folder}
	c.env = append(os.Environ(), "CASSANDRA_DIR="+folder, "CASSANDRA_PORT="+strconv.Itoa(c.Port), "CASSANDRA_OWNER="+strconv.Itoa(os.Getpid()))
	c.env = append(c.env, env...)
	var err error
	if c.URL, err = c.Run("start", strconv.Itoa(nodes)); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// freePorts returns the first of the ports that a cluster takes, below those that the system hands out.
func freePorts() int {
	const count = 11
	for {
		first, free := 20000+count*rand.N(1000), 0
		for ; free < count; free++ {
			listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first+free))
			if errors.Is(err, syscall.EADDRINUSE) {
				break
			} else if err == nil {
				listener.Close()
			}
		}
		if free == count {
			return first
		}
	}
}

// Run gives the script a command, and returns its output.
func (c *Cluster) Run(args ...string) (string, error) {
	_, source, _, _ := runtime.Caller(0)
	command := exec.Command(filepath.Join(filepath.Dir(source), "../../deploy/cassandra.sh"), args...)
	var complaints bytes.Buffer
	command.Env, command.Stderr = c.env, &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("cassandra.sh %s: %w\n%s%s", strings.Join(args, " "), err, output, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}

// Address returns where a node takes clients.
func (c *Cluster) Address(node int) string { return fmt.Sprintf("127.0.0.%d:%d", node, c.Port) }

// Folder returns where a node keeps its data, and its log in the file "log".
func (c *Cluster) Folder(node int) string { return filepath.Join(c.folder, "node"+strconv.Itoa(node)) }

// Process returns the id of the process that a node last ran as.
func (c *Cluster) Process(node int) (int, error) {
	text, err := os.ReadFile(filepath.Join(c.Folder(node), "pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Signal sends a signal to a node that runs.
func (c *Cluster) Signal(node int, signal syscall.Signal) error {
	pid, err := c.Process(node)
	if err != nil {
		return err
	}
	return syscall.Kill(pid, signal)
}

// Close kills all nodes.
func (c *Cluster) Close() { _, _ = c.Run("kill") }
