// Package project turns paths into lock names, so that a file has one name however
// it is spelt, in any folder, clone or worktree.
package project

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshd/api"
	"meshd/internal/glob"
	"meshd/internal/yamldoc"
)

const configFile = ".meshd.yaml"

// Namer remembers the projects that it has met. The zero Namer is ready for use.
type Namer struct{ byRoot map[string]string }

// Name returns files/PROJECT/PATH for a file, a pattern or a folder, which need not exist.
func (n *Namer) Name(given string) (string, error) {
	resolved, folder, err := resolve(given)
	if err != nil {
		return "", api.Errorf(api.CodeInvalid, "path %q: %v", given, err)
	}
	root, found := findRoot(resolved)
	if !found {
		return "", api.Errorf(api.CodeInvalid, "%s is in no git repository; mark its project's top folder with a %s that says `project: NAME`", resolved, configFile)
	}
	if n.byRoot[root] == "" {
		id, err := identify(root)
		if err != nil {
			return "", api.Errorf(api.CodeInvalid, "%v", err)
		}
		if n.byRoot == nil {
			n.byRoot = map[string]string{}
		}
		n.byRoot[root] = id
	}
	name := path.Join("files", n.byRoot[root], fold(strings.TrimPrefix(resolved, root)))
	if folder {
		name = path.Join(name, glob.AnySegments)
	}
	return name, nil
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

// Within is LockName for a machine that does not have the files. folder is what
// Name gave for ./ on one that does. Only a closing slash marks a folder.
func Within(folder, name string) (string, error) {
	if !IsPath(name) {
		return name, nil
	}
	joined := path.Join(path.Dir(folder), fold(name))
	if parts := strings.SplitN(folder, "/", 3); len(parts) < 3 || !strings.HasPrefix(joined+"/", parts[0]+"/"+parts[1]+"/") {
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

// findRoot returns the nearest folder, from the path itself upwards, that starts a project.
func findRoot(resolved string) (string, bool) {
	for dir := resolved; ; dir = filepath.Dir(dir) {
		if exists(dir, ".git") || exists(dir, configFile) {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

func identify(root string) (string, error) {
	if id, err := configuredName(root); id != "" || err != nil {
		return id, err
	}
	fix := "put `project: NAME` in " + filepath.Join(root, configFile)
	facts, err := git(root, "rev-parse", "--is-shallow-repository", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return "", errors.New("git cannot name the project (" + err.Error() + "); " + fix)
	}
	shallow, shared, _ := strings.Cut(facts, "\n")
	// A file that is not committed yet must name the other worktrees' files too.
	if main := filepath.Dir(shared); filepath.Base(shared) == ".git" && exists(root, ".git") {
		if id, err := configuredName(main); id != "" || err != nil {
			return id, err
		}
	}
	if shallow == "true" {
		return "", errors.New("a shallow clone lacks the first commit, which names the project; " + fix)
	}
	first, err := git(root, "--no-replace-objects", "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
	if err != nil {
		return "", errors.New("the repository has no first commit to name the project by; commit something, or " + fix)
	}
	below, err := git(root, "rev-parse", "--show-prefix")
	return path.Join(first, fold(below)), err
}

// configuredName is empty if the file, or its key, is absent.
func configuredName(root string) (string, error) {
	name := filepath.Join(root, configFile)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	doc, top := yamldoc.Parse(name, string(text))
	value := doc.Fields(top, "the file", "project")["project"]
	if value == nil {
		return "", doc.Err()
	}
	id := doc.Text(value, "project")
	if glob.IsPattern(id) || !fs.ValidPath(id) || id == "." {
		doc.Failf(value.Line, "project %q must be a plain name such as shop or acme/shop", id)
	}
	return id, doc.Err()
}

// git ignores the variables that point a hook at its own repository.
func git(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_COMMON_DIR"
	})
	output, err := cmd.Output()
	if exit, refused := errors.AsType[*exec.ExitError](err); refused {
		firstLine, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return "", errors.New(firstLine)
	}
	return strings.TrimSuffix(string(output), "\n"), err
}
