package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// call is a system call that waits for the test's verdict. It is the kernel's struct seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      [12]byte
	args   [6]uint64
}

// verdict is struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// file returns a path to the open file that is the call's first argument.
func (c *call) file() string { return fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.args[0]) }

// intercept runs a child, and returns its exit code. Each of its system calls with one of these numbers waits
// for judge, and fails if that returns an error number. This lies beneath both the driver and SQLite.
func intercept(t *testing.T, child *exec.Cmd, numbers []uint32, judge func(*call) syscall.Errno) int {
	var listener int
	var refusal error
	child.Stdin = strings.NewReader("") // else Start would open the null device, with nobody yet to let it
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// The child inherits the filter from this thread, which is never unlocked and so ends with the goroutine.
		runtime.LockOSThread()
		defer close(ended)
		if listener, refusal = installFilter(numbers); refusal != nil {
			close(started)
			return
		}
		started <- child.Start()
		_ = child.Wait() // the exit code tells
	}()
	err := <-started
	if refusal != nil && os.Getenv("CI") != "true" {
		t.Skipf("this system lets a test intercept no system calls: %v", refusal)
	}
	require.NoError(t, refusal)
	defer unix.Close(listener)
	require.NoError(t, err)
	for {
		select {
		case <-ended:
			return child.ProcessState.ExitCode()
		default:
		}
		var c call
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, _ = unix.Poll(waiting, 2); waiting[0].Revents&unix.POLLIN == 0 || !control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c) {
			continue
		}
		v := verdict{id: c.id, errno: -int32(judge(&c))}
		if v.errno == 0 {
			v.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		// This fails for good only if the call was withdrawn.
		for !control(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &v) && control(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) {
		}
	}
}

func control[T any](listener int, request uintptr, argument *T) (ok bool) {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(argument)))
	return errno == 0
}

func installFilter(numbers []uint32) (listener int, err error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, number := range numbers {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
