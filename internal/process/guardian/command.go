package guardian

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Command is a program to run under a lease.
type Command struct {
	Path string
	Args []string // starting with the program's name
	Env  []string // KEY=value, replacing or adding to the holder's environment
	Dir  string   // empty for the holder's own
	// LeavesBackground lets what the command has started outlive it, which no lock may allow.
	LeavesBackground bool
}

// StartError says why a command cannot be run.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string {
	switch {
	case errors.Is(e.Err, exec.ErrNotFound):
		return fmt.Sprintf("cannot run %q: command not found; check its spelling and PATH", e.Name)
	case errors.Is(e.Err, fs.ErrNotExist):
		return fmt.Sprintf("cannot run %q: no such file; check its path and, in a script, the #! line", e.Name)
	case errors.Is(e.Err, fs.ErrPermission):
		return fmt.Sprintf("cannot run %q: permission denied; make it executable with chmod +x", e.Name)
	default:
		return fmt.Sprintf("cannot run %q: %v", e.Name, e.Err)
	}
}

func (e *StartError) Unwrap() error { return e.Err }

// ExitCode is a shell's: 127 for a missing command, 126 for one that cannot run.
func (e *StartError) ExitCode() int {
	if errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// Find looks args[0] up as a shell does. Its error is a [*StartError].
func Find(args []string) (Command, error) {
	name := args[0]
	path, err := exec.LookPath(name)
	// A relative folder in PATH is the user's choice, and shells honour it.
	if err == nil || errors.Is(err, exec.ErrDot) {
		return Command{Path: path, Args: args}, nil
	}
	if errors.Is(err, exec.ErrNotFound) && isFileInPath(name) {
		return Command{}, &StartError{Name: name, Err: fs.ErrPermission}
	}
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno // The wrappers only repeat the name, unquoted.
	}
	return Command{}, &StartError{Name: name, Err: err}
}

func isFileInPath(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		info, err := os.Stat(filepath.Join(folder, name))
		return err == nil && info.Mode().IsRegular()
	})
}

// start starts the command in a process group of its own.
func (c Command) start(foregroundOf *terminal) (pid int, err error) {
	attributes := &syscall.ProcAttr{Dir: c.Dir, Env: c.environment(), Files: []uintptr{0, 1, 2}, Sys: commandAttributes()}
	if foregroundOf != nil {
		attributes.Sys.Foreground = true
		attributes.Sys.Ctty = foregroundOf.fd
	}
	pid, err = syscall.ForkExec(c.Path, c.Args, attributes)
	if errors.Is(err, syscall.ENOEXEC) {
		// As for execvp, a file with no #! line is a shell script.
		return syscall.ForkExec("/bin/sh", append([]string{"sh", c.Path}, c.Args[1:]...), attributes)
	}
	return pid, err
}

func (c Command) environment() []string {
	env := os.Environ()
	settings := c.Env
	if c.Dir != "" {
		settings = append([]string{"PWD=" + c.Dir}, settings...)
	}
	for _, setting := range settings {
		key, _, _ := strings.Cut(setting, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, key+"=") })
		env = append(env, setting)
	}
	return env
}
