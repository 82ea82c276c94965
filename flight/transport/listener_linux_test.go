package transport

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestLoopbackIsNotPaced(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted, err := Unpaced(listener).Accept()
	require.NoError(t, err)
	defer accepted.Close()

	raw, err := accepted.(*net.TCPConn).SyscallConn() // gRPC too needs it unwrapped
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) {
		name, err := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		require.NoError(t, err)
		require.Equal(t, "reno", name)
	}))
}
