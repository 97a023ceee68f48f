package shell

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshd/internal/base/limits"
)

var fixtures = []string{"a.go", "b.go", "sp ace", "src/c.go", "src/d.py"}

func folder(t testing.TB) string {
	dir := t.TempDir()
	for _, name := range fixtures {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("x "+name+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// summary has ~ before a sweep, - before a discard, and ? last if there is more.
func summary(e Effects, dir string) string {
	var parts []string
	short := func(path string) string { return strings.TrimPrefix(filepath.Clean(path), dir+"/") }
	list := func(prefix string, selections []Selection) {
		for _, s := range selections {
			parts = append(parts, fmt.Sprint(prefix, s.Pathspecs, map[bool]string{true: "+new"}[s.Untracked]))
		}
	}
	for _, path := range e.Writes {
		parts = append(parts, short(path)+path[len(strings.TrimSuffix(path, "/")):])
	}
	for _, pattern := range e.Sweeps {
		parts = append(parts, "~"+short(pattern))
	}
	list("-", e.Discards)
	for _, commit := range e.Commits {
		parts = append(parts, map[bool]string{false: "commit", true: "only"}[commit.Only])
		list("add", commit.Added)
		list("unstage", commit.Unstaged)
	}
	if e.Unforeseen {
		parts = append(parts, "?")
	}
	return strings.Join(parts, ",")
}

// plainLines need only bash and coreutils, so they are also run.
var plainLines = map[string]string{
	`echo x >a.go`: "a.go", `echo x >>a.go 2>err`: "a.go,err", `echo x &>a.go`: "a.go", `echo x >|a.go`: "a.go", `>a.go`: "a.go",
	`echo x >&a.go`: "a.go", `ls >/dev/null 2>&1`: "", `cat <a.go | grep -c x`: "", `echo 'y >a.go; rm b.go' "| tee a.go" # >b.go`: "",
	"cat >new <<'END'\nrm a.go\n$(rm b.go)\nEND": "new", "cat <<END\n$(rm b.go)\nEND": "b.go",
	`echo y | tee -a a.go 'sp ace'`: "a.go,sp ace", `sed -n 1p a.go`: "", `sed 's/x/-i/' a.go`: "", `sed -i s/x/y/ a.go b.go`: "a.go,b.go",
	`sed -Ei -e s/x/y/ -e s/y/z/ a.go`: "a.go", `sed s/x/y/ a.go --in-place`: "a.go", `sed -i s/x/y/ *.go`: "a.go,b.go",
	`mv a.go e.go`: "a.go,e.go", `mv a.go b.go src`: "a.go,b.go,src/a.go,src/b.go", `mv src lib`: "src,lib/",
	`cp a.go b.go`: "b.go", `cp -t src a.go`: "src/a.go", `cp -r src lib`: "lib/", `mkdir -p n/m && cp a.go n`: "n/a.go",
	`rm -rf -- src a.go`: "src,a.go", `rm {a,b}.go`: "a.go,b.go", `truncate -s 0 a.go`: "a.go", `sort -o b.go a.go`: "b.go",
	`dd if=a.go of=b.go`: "b.go", `cd src && rm c.go`: "src/c.go", `cd src || exit; rm ../a.go; cd -; rm b.go`: "a.go,b.go",
	`(cd src; rm c.go); rm a.go`: "src/c.go,a.go", `cd src | cat; rm a.go`: "a.go", `pushd src; popd; rm a.go`: "a.go",
	`f=a.go; rm "$f"`: "a.go", `export d=src; rm "$PWD/$d/c.go"`: "src/c.go", `for f in *.go; do echo y >$f; done`: "a.go,b.go",
	`if true; then rm a.go; fi`: "a.go", `echo "$(rm a.go)"`: "a.go", `echo y | tee >(cat) a.go`: "a.go",
	`bash -lc 'cd src; rm c.go'`: "src/c.go", `eval "rm a.go"`: "a.go", `env A=1 timeout 5 nice -n 1 /bin/rm a.go`: "a.go",
	`command -v rm`: "", `rm "$(echo a.go)"`: "?", `cd "$(echo src)"; rm c.go`: "?", `echo a.go | while read f; do rm "$f"; done`: "?",
	`f=b.go; f=$(echo a.go); rm $f`: "?", `echo a.go | xargs rm`: "?", `find . -name a.go -delete`: "?", `find . -name '*.go'`: "",
	`wipe() { rm a.go; }; wipe`: "?", "rm a.go\necho 'unclosed": "a.go,?", `sed -i "s/x/$(echo y)/" a.go`: "a.go",
	`all=(a.go 'sp ace'); rm "${all[@]}"`: "a.go,sp ace", `all=(*.go); for f in "${all[@]}"; do rm $f; done`: "a.go,b.go",
	`all=($(echo a.go)); rm "${all[@]}"`: "?", `all=(); all+=(a.go); rm "${all[@]}"`: "?", `f=$(echo a.go); rm ${f:-b.go}`: "?",
	`sh -c 'rm "$@"' sh a.go`: "?", `sh -c 'for f; do rm $f; done' sh a.go`: "?", `cd gone; rm a.go`: "gone/a.go,?",
	`mkdir n; cd n; touch x`: "n/x", `rm "$(pwd)/a.go"`: "a.go",
}

func TestWhatALineIsForeseenToDo(t *testing.T) {
	dir := folder(t)
	lines := map[string]string{
		`sed -i '' s/x/y/ a.go`: "a.go", `sed -i.bak s/x/y/ a.go`: "a.go", `perl -pi -e 's/x/y/' a.go`: "a.go,?", `rm *.o`: "?",
		`gofmt -l .`: "", `gofmt -s -w a.go`: "a.go", `gofmt -w src`: "~src/**/*.go", `go fmt ./...`: "~**/*.go", `go test ./...`: "?",
		`npx prettier --write 'src/**/*.{ts,js}'`: "~src/**/*.*", `prettier --check a.go`: "", `cargo fmt -- --check`: "",
		`python3 -m black -l 100 src/d.py`: "src/d.py", `uv run ruff format --diff`: "", `clang-format -style=file -i x.c`: "x.c",
		`git status; git log -p`: "", `git mv a.go src`: "a.go,src/a.go", `git -C src rm -f c.go`: "src/c.go", `git pull`: "?",
		`git checkout -- a.go`: "a.go", `git checkout HEAD~1 a.go`: "a.go", `git checkout -b src`: "?", `git checkout .`: "-[.]",
		`git restore -s HEAD a.go src`: "a.go,-[src],?", `git restore --staged a.go`: "", `git reset --hard`: "-[],?",
		`git checkout other -- src`: "-[src],?", `git checkout HEAD src`: "-[src]", `git restore -m a.go`: "a.go",
		`git restore --staged $(cat list); git commit`: "commit", `prettier --write 'src/{a,b}/*.js'`: "~src/*/**",
		`git stash -u`: "-[]+new", `git stash push -m why a.go`: "-[a.go]", `git stash pop`: "?", `git clean -fd`: "-[.]+new",
		`git commit -m 'rm a.go > b.go'`: "commit", `git commit -qam x`: "commit,add[]", `git commit -m x a.go`: "only,add[a.go]",
		"git add -A && git commit -m \"$(cat <<'END'\nwhy\nEND\n)\"": "commit,add[]+new", `git reset a.go; git commit`: "commit,unstage[a.go]",
		`meshd claim a.go -w 90s`: "", `meshd lock x -- make`: "?", `echo 'git commit'`: "", `git stash save 'a.go for now'`: "-[]",
		`cd src; cd "$(git rev-parse --show-toplevel)" && rm a.go && git commit -m x`: "a.go,commit",
	}
	branches := map[string]string{
		`if [ -f x ]; then f=a.go; elif [ -f y ]; then f=b.go; else f=c; fi; rm $f`: "a.go,b.go,c",
		`f=a.go; if [ -f x ]; then f=b.go; fi; g=$f; rm $g c`:                       "b.go,c,a.go",
		`f=a.go; [ -f x ] || f=b.go; rm $f`:                                         "a.go,b.go",
		`f=a.go; [ -f x ] && f=b.go; rm $f`:                                         "b.go,a.go",
		`f=a.go; [ -f x ] && f=b.go && rm $f`:                                       "b.go",
		`f=a.go; [ -f x ] || { f=b.go; exit 1; }; rm $f`:                            "a.go",
		`f=c; case $1 in x) f=a.go;; *) f=b.go;; esac; rm $f`:                       "a.go,b.go",
		`f=c; case $1 in x) f=a.go;& y) rm $f;; esac`:                               "c,a.go",
		`f=a.go; while [ -f x ]; do f=b.go; done; rm $f`:                            "b.go,a.go",
		`f=a.go; for x in $(ls); do f=b.go; done; rm $f`:                            "b.go,a.go",
		`if [ -f x ]; then d=src; else d=lib; fi; for f in a b; do rm $d/$f; done`:  "src/a,src/b,lib/a,lib/b",
		`[ -f x ] || cd src; rm c.go`:                                               "c.go,src/c.go",
		`mkdir n && cd n; rm c.go`:                                                  "n/c.go",
		`f=a.go; cd src || f=b.go; rm $f`:                                           "src/a.go,src/b.go",
		`if [ -f x ]; then cd src; fi; rm c.go`:                                     "src/c.go,c.go",
		`if [ -f x ]; then f=a.go; fi; rm $f`:                                       "a.go,?",
		`[ -f x ] || a=1; [ -f x ] || b=1; [ -f x ] || c=1; [ -f x ] || d=1; rm x`:  "x,?",
	}
	if err := os.Mkdir(filepath.Join(dir, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, table := range []map[string]string{plainLines, lines, branches} {
		for line, want := range table {
			if got := summary(Foresee(line, dir), dir); got != want {
				t.Errorf("%s\n got %q\nwant %q", line, got, want)
			}
		}
	}
}

func TestBashChangesNothingThatWasNotForeseen(t *testing.T) {
	if err := exec.CommandContext(t.Context(), "bash", "-c", "sed --version").Run(); err != nil {
		t.Skip("needs bash and GNU sed")
	}
	for line := range plainLines {
		dir := folder(t)
		effects, run := Foresee(line, dir), exec.CommandContext(t.Context(), "bash", "-c", line)
		run.Dir = dir
		_ = run.Run() // some fail half way
		for _, name := range fixtures {
			path := filepath.Join(dir, name)
			covers := func(write string) bool { return strings.HasPrefix(path+"/", filepath.Clean(write)+"/") }
			text, _ := os.ReadFile(path)
			changed, foreseen := string(text) != "x "+name+"\n", slices.ContainsFunc(effects.Writes, covers)
			if changed != foreseen && !effects.Unforeseen {
				t.Errorf("%s: %s changed: %t, foreseen: %t", line, name, changed, foreseen)
			}
		}
	}
}

func TestALineThatWouldExpandWithoutEndIsUnforeseen(t *testing.T) {
	dir := folder(t)
	for _, line := range []string{
		`rm {1..999999999}`, `x='eval $x'; eval $x`, `x=(ab);` + strings.Repeat(`x=("${x[*]}${x[*]}");`, 60) + `rm $x`,
		`x=ab;` + strings.Repeat(`x=$x$x;`, 60) + `rm $x`,
		strings.Repeat(`for i in {1..99}; do `, 8) + `ls` + strings.Repeat(`; done`, 8), strings.Repeat(" ", limits.ShellBytes+1),
	} {
		if !Foresee(line, dir).Unforeseen {
			t.Errorf("%.50s was foreseen", line)
		}
	}
}
