//go:build !linux

package transport

import "net"

// Unpaced has work to do only on Linux.
func Unpaced(listener net.Listener) net.Listener { return listener }
