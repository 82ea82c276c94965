package transport

import (
	"net"

	"golang.org/x/sys/unix"
)

// Unpaced keeps the kernel from spacing out packets to clients on this machine. Where BBR is the default, its timers cost
// a fifth of a large read's time, and loopback has no queue for them to spare.
func Unpaced(listener net.Listener) net.Listener { return unpaced{listener} }

type unpaced struct{ net.Listener }

func (l unpaced) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if tcp, ok := connection.(*net.TCPConn); ok {
		peer, _ := tcp.RemoteAddr().(*net.TCPAddr)
		if raw, err := tcp.SyscallConn(); err == nil && peer.AddrPort().Addr().IsLoopback() {
			// Any process may choose Reno. If that fails all the same, the connection is only slower.
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
		}
	}
	return connection, err
}
