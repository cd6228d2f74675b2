package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// lockFile marks a folder as a sandbox's. The supervisor holds a POSIX lock on
// it, which the system releases however the process ends, and which names its
// holder. So unlike a stored process id it cannot be stale. Closing any
// descriptor of the file releases it too: the supervisor must not open it again.
const lockFile = "sandbox.lock"

// prepare creates the folder. It refuses one in which it would overwrite
// something that a sandbox did not write, above all somebody's kubeconfig.
func (d Dir) prepare() error {
	exists := func(name string) bool { _, err := os.Lstat(d.path(name)); return err == nil }
	if !exists(lockFile) {
		for _, name := range []string{"kubeconfig", "sandbox.json", "etcd", "pki", "logs", cloudConfFile, cloudsYAMLFile, cloudStateFile} {
			if exists(name) {
				return fmt.Errorf("%s is not a sandbox, and has a %s of its own; choose another --dir", d, name)
			}
		}
		isNew := !exists(".")
		if err := errors.Join(os.MkdirAll(string(d), 0o700), os.WriteFile(d.path(lockFile), nil, 0o600)); err != nil {
			return err
		}
		if isNew { // it will hold keys, and is often inside a checkout
			if err := os.WriteFile(d.path(".gitignore"), []byte("*\n"), 0o600); err != nil {
				return err
			}
		}
	}
	return errors.Join(os.MkdirAll(d.path("logs"), 0o700), os.MkdirAll(d.path("pki"), 0o700))
}

func (d Dir) lock() (*os.File, error) {
	file, err := os.OpenFile(d.path(lockFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		return nil, fmt.Errorf("a sandbox is already running in %s; stop it with `stowage down`, or choose another --dir", d)
	}
	return nil, err
}

// supervisor returns the process that holds the lock, or 0.
func (d Dir) supervisor() (pid int, err error) {
	file, err := os.Open(d.path(lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("the sandbox in %s runs in another container or on another machine; stop it there", d)
	}
	return int(lock.Pid), nil
}

// Down stops the sandbox that another process runs in the folder, and waits
// until it has gone. It reports whether one was running. The state stays.
func (d Dir) Down(ctx context.Context) (wasRunning bool, err error) {
	pid, err := d.supervisor()
	if err != nil || pid == 0 {
		return false, err
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return true, fmt.Errorf("stopping process %d: %w", pid, err)
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		holder, err := d.supervisor()
		return holder != pid, err
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the sandbox in %s has not stopped; `kill -9 %d` ends it and its components", d, pid)
	}
	return true, err
}
