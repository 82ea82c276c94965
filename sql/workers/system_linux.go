package workers

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ownProgram names the running program, even after an upgrade has replaced its file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// newShared returns memory, and a file by which a child can map it too.
func newShared() (*os.File, []byte, error) {
	descriptor, err := unix.MemfdCreate(workerName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(descriptor), workerName)
	var shared []byte
	if err = file.Truncate(sharedBytes); err == nil {
		shared, err = mapShared(descriptor)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, shared, nil
}

func mapShared(descriptor int) ([]byte, error) {
	return syscall.Mmap(descriptor, 0, sharedBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

// memoryOf returns how much a process holds that no file backs, and how much it has mapped for writing.
func memoryOf(pid int) (resident, mapped int64) {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm") // one that has ended holds nothing
	var shared, other int64
	_, _ = fmt.Sscan(string(text), &other, &resident, &shared, &other, &other, &mapped)
	page := int64(os.Getpagesize())
	return (resident - shared) * page, mapped * page
}

func (w *worker) residentBytes() int64 {
	resident, _ := memoryOf(w.process.Process.Pid)
	return resident
}

// confine limits the worker's memory and system calls. Failures are ignored, because these limits only back up DuckDB's
// own settings and the pool's watch on memory.
func confine(memoryBytes int64) {
	_ = os.WriteFile("/proc/self/comm", []byte(workerName), 0)
	// Should the machine run out of memory, the kernel ends a worker, and not the gateway.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// Allocators map far more than they use, and each thread has a stack and an arena.
	_, mapped := memoryOf(os.Getpid())
	most := uint64(mapped + 3*memoryBytes + int64(8+runtime.GOMAXPROCS(0))*(64<<20))
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most})
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	filterCalls()
}

// allowedCalls serve memory, threads, signals, clocks, and the files that are open already.
var allowedCalls = []uint32{
	unix.SYS_FUTEX, unix.SYS_READ, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_CLOSE,
	unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_CTL,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
	unix.SYS_CLONE, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETCPU, unix.SYS_GETPID, unix.SYS_GETTID,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_TGKILL, unix.SYS_RESTART_SYSCALL,
	unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY, unix.SYS_GETRANDOM,
}

// filterCalls has the kernel refuse every other system call, so that no file or socket can be opened, and no program run.
func filterCalls() {
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return
	}
	const (
		load, ifEqual, answer    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
		numberAt, architectureAt = 0, 4 // in struct seccomp_data
	)
	// The C library falls back on an older call only if a newer one seems not to exist.
	refuse := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	filter := []unix.SockFilter{{Code: load, K: architectureAt}, {Code: ifEqual, K: architecture, Jt: 1}, refuse, {Code: load, K: numberAt}}
	for _, call := range allowedCalls {
		filter = append(filter, unix.SockFilter{Code: ifEqual, K: call, Jf: 1}, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})
	}
	filter = append(filter, refuse)
	runtime.LockOSThread() // the two calls must come from one thread
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
}
