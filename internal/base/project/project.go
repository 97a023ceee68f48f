// Package project turns paths into lock names, so that a file has one name however
// it is spelt, in any folder, clone or worktree.
package project

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"meshd/api"
	"meshd/internal/base/glob"
)

// Namer remembers the projects that it has met. The zero Namer is ready for use.
type Namer struct {
	// Remarks, if set, is told of an absolute path whose project has no name.
	Remarks io.Writer
	byRoot  map[string]string
}

// Name returns files/PROJECT/PATH for a file, a pattern or a folder, which need not exist.
func (n *Namer) Name(given string) (string, error) {
	resolved, folder, err := resolve(given)
	if err != nil {
		return "", api.Errorf(api.CodeInvalid, "path %q: %v", given, err)
	}
	root, found := findRoot(resolved)
	if !found {
		return "", api.Errorf(api.CodeInvalid, "%s is in no git repository; mark its project's top folder with a %s that says `project: NAME`", resolved, ConfigFile)
	}
	name, err := n.NameOf(File{root, strings.TrimPrefix(resolved, root)})
	if folder && err == nil {
		name = path.Join(name, glob.AnySegments)
	}
	return name, err
}

// NameOf is Name for a file that has been located.
func (n *Namer) NameOf(file File) (string, error) {
	if n.byRoot[file.Root] == "" {
		id, err := Identify(file.Root)
		if err != nil {
			return "", api.Errorf(api.CodeInvalid, "%v", err)
		}
		if n.byRoot == nil {
			n.byRoot = map[string]string{}
		}
		n.byRoot[file.Root] = id
	}
	return path.Join("files", n.byRoot[file.Root], fold(file.Path)), nil
}

// IsPath reports whether a lock's name is meant as a path.
func IsPath(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return first == "." || first == ".."
}

// LockName converts a name that is meant as a path, and leaves any other as it is.
func (n *Namer) LockName(name string) (string, error) {
	if IsPath(name) {
		return n.Name(name)
	}
	return name, nil
}

// TopKey is git's way to write a project's top folder, and stands for it in a flow's paths.
const TopKey = ":/"

// Top is Name for the top folder of the project that a path is in.
func (n *Namer) Top(given string) (string, error) {
	if file, found := Locate(given); found {
		given = file.Root
	}
	return n.Name(given)
}

// PlainTop is the top of a folder's project, provided that its ID has no slash.
func PlainTop(folder string) string {
	if parts := strings.SplitN(folder, "/", 3); len(parts) == 3 {
		return path.Join(parts[0], parts[1], glob.AnySegments)
	}
	return ""
}

// Within is LockName for a machine that does not have the files. top and folder are what
// Top and Name gave for ./ on one that does. Only a closing slash marks a folder.
func Within(top, folder, name string) (string, error) {
	if !IsPath(name) {
		return name, nil
	}
	joined := path.Join(path.Dir(folder), fold(name))
	if top == "" || !strings.HasPrefix(joined+"/", path.Dir(top)+"/") {
		return "", api.Errorf(api.CodeInvalid, "the lock %.100q is a path, but in no project that the flow was started from", name)
	}
	if strings.HasSuffix(name, "/") {
		joined = path.Join(joined, glob.AnySegments)
	}
	return joined, nil
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// Identify returns the name of the project with a root.
func Identify(root string) (string, error) {
	if config, err := ReadConfig(root); config.ID != "" || err != nil {
		return config.ID, err
	}
	fix := "put `project: NAME` in " + filepath.Join(root, ConfigFile)
	shallow, err := Git(root, "rev-parse", "--is-shallow-repository")
	if err != nil {
		return "", errors.New("git cannot name the project (" + err.Error() + "); " + fix)
	}
	if shallow == "true" {
		return "", errors.New("a shallow clone lacks the first commit, which names the project; " + fix)
	}
	first, err := Git(root, "--no-replace-objects", "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
	if err != nil {
		return "", errors.New("the repository has no first commit to name the project by; commit something, or " + fix)
	}
	below, err := Git(root, "rev-parse", "--show-prefix")
	return path.Join(first, fold(below)), err
}

var byFirstCommit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^files/[0-9a-f]{40,64}/`)
})

// IsUnnamed reports whether a file's lock is in a project that goes by its first commit.
func IsUnnamed(name string) bool { return byFirstCommit().MatchString(name) }
