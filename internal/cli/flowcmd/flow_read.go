package flowcmd

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"meshd/api"
	"meshd/client"
	"meshd/internal/base/filename/localfile"
	"meshd/internal/base/limits"
	"meshd/internal/base/project"
	"meshd/internal/cli/cmdline"
	"meshd/internal/cli/taskcmd"
	"meshd/internal/flow/flowfile"
)

// readFlow checks a file here, where its paths can be followed. The request's Attach has its paths, and no files yet.
func readFlow(cmd *cobra.Command, path string) (api.FlowRequest, *flowfile.Definition, error) {
	name, text, err := cmdline.ReadText(cmd, path, limits.FlowFileBytes)
	if err != nil {
		return api.FlowRequest{}, nil, err
	}
	request := api.FlowRequest{File: text, Name: filepath.Base(name), Paths: map[string]string{}, Flows: map[string]string{}, Attach: map[string][]api.File{}}
	namer := &project.Namer{Remarks: cmd.ErrOrStderr()}
	definition, err := flowfile.Parse(name, text, flowfile.Sources{
		LockName: func(written string) (string, error) {
			lock, err := namer.LockName(written)
			lock = cmp.Or(namer.OtherName(written), lock)
			if err == nil && lock != written {
				request.Paths[written] = lock
			}
			return lock, err
		},
		Flow: func(inner string) (text string, err error) {
			_, request.Flows[inner], err = cmdline.ReadText(cmd, taskcmd.Beside(path, inner), limits.FlowFileBytes)
			return request.Flows[inner], err
		},
		Attach: func(attached string) (_ []api.File, err error) {
			if _, known := request.Attach[attached]; !known {
				request.Attach[attached] = nil
				_, err = localfile.Find(taskcmd.Beside(path, attached))
			}
			return nil, err
		},
	})
	if folder := request.Paths["./"]; err == nil && folder != "" {
		var top string
		if top, err = namer.Top("./"); top != project.PlainTop(folder) {
			request.Paths[project.TopKey] = top
		}
	}
	return request, definition, err
}

// prepareFlow reads a flow and its input, and uploads what it attaches.
func prepareFlow(cmd *cobra.Command, c *client.Client, path, input string) (api.FlowRequest, error) {
	if err := cmdline.OneFromStdin(path, input, "FILE and INPUT"); err != nil {
		return api.FlowRequest{}, err
	}
	request, _, err := readFlow(cmd, path)
	if request.Input = input; err == nil && input == "-" {
		_, request.Input, err = cmdline.ReadText(cmd, "-", limits.ValueBytes)
	}
	for _, attached := range slices.Sorted(maps.Keys(request.Attach)) {
		if err == nil {
			request.Attach[attached], err = c.UploadPaths(cmd.Context(), taskcmd.Beside(path, attached))
		}
	}
	return request, err
}
