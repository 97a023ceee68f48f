package mcp

import (
	"cmp"
	"context"
	"path"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"meshd/api"
	"meshd/client"
	"meshd/internal/agent"
	"meshd/internal/base/glob"
	"meshd/internal/base/project"
)

// call is one use of a tool: who is calling, and from where.
type call struct {
	*server

	mesh *client.Client
	// agent is unknown for a remote caller that has no session and gave no name.
	agent    agent.Identity
	subagent string // the one that is calling, if any
	seat     string // what its job is filed under; empty on stdio, which has one agent
	session  string // empty if it has none
	local    bool   // it shares this machine's files
}

func (s *server) begin(request *sdk.CallToolRequest, as string) (c *call, err error) {
	c = &call{server: s, local: true}
	if c.mesh, err = s.connect(); err != nil {
		return nil, err
	}
	if !s.remote {
		c.agent = agent.Host("", "")
		c.agent.Lease = agent.FromEnvironment().Lease // not the noted one: the job knows better whether that is live
		c.subagent = callerOf(request.Params)
		return c, nil
	}
	c.local = request.Extra != nil && request.Extra.Header.Get(headerLoopback) == "true"
	if c.session = request.Session.ID(); c.session != "" {
		s.watch(request.Session, c.mesh)
		as = cmp.Or(as, s.sessionOwner(c.session))
	}
	c.agent.Owner, c.seat = as, as
	if j := c.job(); j != nil {
		j.idle.Reset(s.idleTime)
	}
	return c, nil
}

// callerOf returns the subagent that the hook before a call has noted, if any.
func callerOf(params *sdk.CallToolParamsRaw) string {
	record := agent.HostRecord()
	subagent := record.TakeCaller(agent.CallKey(params.Name, params.Arguments))
	for _, value := range params.Meta { // each client has its own key for the call's ID
		if id, isText := value.(string); isText {
			subagent = cmp.Or(subagent, record.TakeCaller(id))
		}
	}
	return subagent
}

var errNameless = api.Errorf(api.CodeInvalid, "this protocol revision has no sessions, so say who you are: give the same `as` in every call")

// acting returns whom the call acts as: the attempt that the agent holds, or else the
// agent. It fails, once, if that attempt has been taken away.
func (c *call) acting(ctx context.Context) (context.Context, agent.Identity, error) {
	j, err := c.holding()
	if j == nil {
		return ctx, c.agent, err
	}
	id := j.agent
	id.Lease = j.attempt.Lease
	return client.WithTraceparent(ctx, j.attempt.Traceparent), id, nil
}

// named is acting, for the tools that are no use to a caller with no name.
func (c *call) named(ctx context.Context) (context.Context, agent.Identity, error) {
	if !c.agent.Known() {
		return ctx, c.agent, errNameless
	}
	return c.acting(ctx)
}

// place is the argument that stands in for a working folder over HTTP.
type place struct {
	Project string `json:"project,omitempty" jsonschema:"The project in .meshd.yaml; needed for relative paths, which start at its top"`
}

// fileNames never reads a remote caller's path against this process's folder.
func (c *call) fileNames(where place, paths ...string) (names []string, err error) {
	if !c.remote {
		return client.FileNames(paths...)
	}
	var namer project.Namer
	names = make([]string, len(paths))
	for i, given := range paths {
		switch {
		case filepath.IsAbs(given) && c.local:
			names[i], err = namer.Name(given)
		case filepath.IsAbs(given):
			err = api.Errorf(api.CodeInvalid, "this node cannot see your files, such as %.100q; give `project`, and paths from its top folder", given)
		default:
			names[i], err = where.name(given)
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (p place) name(relative string) (string, error) {
	switch {
	case p.Project == "":
		return "", api.Errorf(api.CodeInvalid, "over HTTP there is no working folder for %.100q; give `project` as in .meshd.yaml or, on the node's machine, an absolute path", relative)
	case !project.ValidID(p.Project):
		return "", api.Errorf(api.CodeInvalid, "project %.100q must be a plain name such as shop or acme/shop", p.Project)
	case !filepath.IsLocal(relative):
		return "", api.Errorf(api.CodeInvalid, "path %.100q is not inside the project", relative)
	}
	if last := path.Base(relative); last == "." || last == ".." {
		relative += "/"
	}
	top := path.Join("files", p.Project, glob.AnySegments)
	return project.Within(top, top, "./"+relative)
}

// lockNames converts those of the names that are meant as paths.
func (c *call) lockNames(where place, given []string) (names []string, err error) {
	for _, name := range given {
		converted := []string{name}
		if project.IsPath(name) || filepath.IsAbs(name) {
			if converted, err = c.fileNames(where, name); err != nil {
				return nil, err
			}
		}
		names = append(names, converted...)
	}
	return names, nil
}
