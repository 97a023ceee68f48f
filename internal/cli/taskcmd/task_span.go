package taskcmd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"meshd/api"
	"meshd/client"
	"meshd/internal/base/quote"
	"meshd/internal/base/traceparent"
	"meshd/internal/cli/cmdline"
	"meshd/internal/process/guardian"
	"meshd/internal/state/tasks"
)

func newTaskSpanCommand(g *cmdline.Globals) *cobra.Command {
	return &cobra.Command{
		Use:   "span NAME [KEY=VALUE]... -- COMMAND...",
		Short: "Inside a task, run a command as a span of its trace",
		Long: `Run the command, and put it into the task's trace with the pairs as its labels. The command
keeps stdin, stdout and stderr, and its exit code is this one's. Spans can be nested.`,
		Example: "  meshd task span summarise model=small -- llm 'Sum this up'\n  meshd task span tests -- make test",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash < 1 || dash == len(args) {
				return api.Errorf(api.CodeInvalid, "give a name, and the command after --, as in `meshd task span tests -- make test`")
			}
			return nil
		},
		RunE: insideTask(g, func(cmd *cobra.Command, c *client.Client, args []string) error {
			dash := cmd.ArgsLenAtDash()
			labels, err := parsePairs(args[1:dash])
			span := api.SpanRequest{Name: args[0], Labels: labels, ID: fmt.Sprintf("%016x", rand.Uint64()|1), Caller: cmdline.EnclosingCaller()}
			if err == nil {
				_, err = tasks.CheckSpan(cmdline.EnclosingTask(), span, 0) // before the command, which cannot be taken back
			}
			if err != nil {
				return err
			}
			code, err := runSpan(&span, args[dash:])
			if err != nil {
				return cmdline.WithStartCode(err)
			}
			if err := c.AddSpan(context.WithoutCancel(cmd.Context()), cmdline.EnclosingTask(), span); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "meshd: the command has run, but its span is not in the trace:", quote.Plain(err.Error()))
			}
			if code != 0 {
				return cmdline.ExitError{Code: code}
			}
			return nil
		}),
	}
}

func runSpan(span *api.SpanRequest, argv []string) (exitCode int, _ error) {
	command, err := guardian.Find(argv)
	if err != nil {
		return 0, err
	}
	if outer, valid := traceparent.Parse(os.Getenv("TRACEPARENT")); valid {
		span.Parent = outer.Parent
		command.Env = []string{"TRACEPARENT=" + strings.Replace(os.Getenv("TRACEPARENT"), "-"+outer.Parent+"-", "-"+span.ID+"-", 1)}
	}
	began := time.Now()
	result, err := guardian.RunUnheld(command)
	span.Millis = time.Since(began).Milliseconds()
	if result.Signal != 0 {
		span.Error = "signal: " + result.Signal.String()
	} else if result.Code != 0 {
		span.Error = fmt.Sprint("exit status ", result.Code)
	}
	return result.Code, err
}
